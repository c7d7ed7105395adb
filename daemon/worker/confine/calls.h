/* SPDX-License-Identifier: MIT */
/* Installing the seccomp filter. */
#pragma once

#include <linux/filter.h>
#include <stdbool.h>

/* Stands for the worker's own ID in the compiled filter. No process has it, and no other rule. */
#define CONFINE_OWN_PID 0x5e1f5e1f

struct confine_program {
	const struct sock_filter *code;
	unsigned short length;
};

/* What compile.c wrote during the build. */
extern const struct confine_program confine_with_devices, confine_without_devices;

/* See rules.h for `has_devices`. */
int confine_calls(bool has_devices);
