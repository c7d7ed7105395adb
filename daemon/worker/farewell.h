/* SPDX-License-Identifier: MIT */
/* Ending the session, from any thread. The process exits, and that releases everything. */
#pragma once

#include "base/macro.h"

/* The client's connection, to say why on. */
void farewell_init(int client);

/* The client or the supervisor has gone. */
_noreturn_ void farewell_quietly(void);

/* The client did what the library never would. */
_cold_ _printf_(1, 2) _noreturn_ void violation(const char *format, ...);

/* The worker cannot go on, through no fault of the client's. */
_cold_ _printf_(1, 2) _noreturn_ void give_up(const char *format, ...);
