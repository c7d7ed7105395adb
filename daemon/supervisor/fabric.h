/* SPDX-License-Identifier: MIT */
/* The soft devices' switch: it hands out QP numbers, and links between workers. */
#pragma once

struct event_base;
struct fabric;
struct fabric_port;

int fabric_new(struct event_base *events, struct fabric **out);

/* Its ports are freed first. */
void fabric_free(struct fabric *fabric);

/* Makes a port for one worker, which gets `*worker_fd`. The caller closes that. */
int fabric_port_new(struct fabric *fabric, int *worker_fd, struct fabric_port **out);

/* Call it when the worker has gone. */
void fabric_port_free(struct fabric_port *port);
