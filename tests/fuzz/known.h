/* SPDX-License-Identifier: MIT */
/* Handles, keys and QP numbers cannot be guessed, so an input picks from those it was given. */
#pragma once

#include "proto/client.h"
#include "tests/fuzz/input.h"

/* A handle's sort is its Vb__Kind. */
enum sort {
	ANY_HANDLE,
	KEY = 64,
	QP_NUMBER,
	ADDRESS,
};

struct known {
	unsigned int sort;
	uint64_t value;
};

void known_forget(void);
void known_add_scene(void);
void known_learn(const Vb__Request *request, const Vb__Reply *reply);

/* What a field of this name holds. */
unsigned int sort_of(const ProtobufCMessageDescriptor *type, const char *field);

/* The input counts from the newest. Zeroes if there is none. */
struct known take_known(unsigned int sort, struct input *input);
