/* SPDX-License-Identifier: MIT */
/* Installing the seccomp filter. */
#pragma once

#include <linux/filter.h>

/* Stands for the worker's own ID in the compiled filter. No process has it, and no other rule. */
#define CONFINE_OWN_PID 0x5e1f5e1f

/* What compile.c wrote during the build. */
extern const struct sock_filter confine_program[];
extern const unsigned short confine_program_length;

int confine_calls(void);
