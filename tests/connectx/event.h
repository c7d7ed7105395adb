/* SPDX-License-Identifier: MIT */
/* The files from which libibverbs reads completion events and asynchronous events. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* A pipe. The program owns `reader`. Each event starts with the user_handle of its object. */
struct events {
	int reader, writer;
	size_t size;
};

int events_open(struct events *events, size_t size);
void events_close(struct events *events);

void events_put(const struct events *events, const void *event);
/* Takes back the object's events that nobody has read, and returns their number. */
uint32_t events_withdraw(const struct events *events, uint64_t user_handle);
