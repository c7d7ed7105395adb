/* SPDX-License-Identifier: MIT */
/* What a command of verbsctl is. */
#pragma once

#include <stdbool.h>

#include "base/macro.h"

#define EXIT_USAGE 2
#define COMMAND_MAX_FLAGS 8

struct flag {
	const char *name;
	bool takes_value;
};

/* A command line, taken apart. */
struct call {
	const struct command *command;
	bool json;
	/* In the order of the command's flags: NULL if absent, and "" if it takes no value. */
	const char *flags[COMMAND_MAX_FLAGS];
	char **operands;
	int n_operands;
};

struct command {
	const char *name;
	const char *summary;
	const char *help;
	/* Besides --json and --help. */
	struct flag flags[COMMAND_MAX_FLAGS];
	int max_operands;
	/* Returns the exit status. */
	int (*run)(const struct call *call);
};

extern const struct command devices_command, ping_command, sessions_command, tenants_command;

/* A line on stderr, escaped. */
void tell(const char *format, ...) _printf_(1, 2);

/* These tell why, and give the exit status: 1, 1 with vb_last_error(), and 2. */
#define failure(...) (tell(__VA_ARGS__), EXIT_FAILURE)
#define library_failure() failure("%s", vb_last_error())
#define wrong_call(call, ...) (tell(__VA_ARGS__), point_to_help(call), EXIT_USAGE)

void point_to_help(const struct call *call);
