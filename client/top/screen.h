/* SPDX-License-Identifier: MIT */
/* The terminal on stdout, taken over for a live view. Any way out of the program gives it back. */
#pragma once

#include <stdint.h>

/* Returns an exit status, and has told why if it is not 0. */
int screen_open(void);
void screen_close(void);

/* Replaces what is shown with as much of `text` as fits. Each of its lines ends in a newline. */
void screen_draw(const char *text);

enum screen_event {
	SCREEN_TIME_IS_UP,
	SCREEN_REDRAW,
	SCREEN_QUIT,
};

/* `deadline` is on the clock of clock_now(). */
enum screen_event screen_wait(uint64_t deadline);
