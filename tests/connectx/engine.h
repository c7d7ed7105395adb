/* SPDX-License-Identifier: MIT */
/* The thread that does the hardware's work for one process. */
#pragma once

#include <pthread.h>
#include <stdint.h>

/* Guards all of the model's state. The engine and each command have it while they run. */
extern pthread_mutex_t engine_lock;

/* Joins the fabric and starts the thread, unless the process has done that. */
int engine_start(void);

/* For work of the engine that no doorbell and no packet will announce. */
void engine_come_back_at(uint64_t time);
void engine_come_back_soon(void);
