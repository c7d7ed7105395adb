/* SPDX-License-Identifier: MIT */
/* verbsctl: the table of commands, and the command line. */
#include <getopt.h>
#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <verbsd/verbsd.h>

#include "base/streams.h"
#include "client/core/command.h"

/* What getopt_long() returns. A command's own flags follow the last. */
enum {
	OPTION_OPERAND = 1,
	OPTION_HELP = 'h',
	OPTION_JSON = 256,
	OPTION_FIRST_FLAG
};

/* Each is in the file or the folder of its name. whoami is in tenants.c. */
extern const struct command addresses_command, devices_command, doctor_command, fault_command,
	metrics_command, ping_command, provision_command, refusals_command, reload_command,
	revoke_command, run_command, selftest_command, sessions_command, show_command,
	tenants_command, top_command, whoami_command;

static const struct command *const commands[] = {
	&devices_command,   &addresses_command, &whoami_command, &doctor_command,
	&selftest_command,  &ping_command,	&run_command,	 &sessions_command,
	&tenants_command,   &top_command,	&show_command,	 &refusals_command,
	&revoke_command,    &fault_command,	&reload_command, &metrics_command,
	&provision_command,
};

static void print_help(FILE *stream)
{
	fputs("Usage: verbsctl COMMAND [--json] [--help]\n\n", stream);
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		fprintf(stream, "  %-11s%s\n", commands[i]->name, commands[i]->summary);
	fputs("\n"
	      "VERBSD_SOCKET names the daemon's socket (default " VB_DEFAULT_SOCKET ").\n"
	      "The exit status is 0, or 1 for a failure, or 2 for a wrong call.\n"
	      "\n"
	      "Examples:\n"
	      "  verbsctl doctor\n"
	      "  verbsctl ping --size 1M\n"
	      "  sudo verbsctl sessions --json\n",
	      stream);
}

static void list_options(const struct command *command, struct option *options)
{
	*options++ = (struct option){ "help", no_argument, NULL, OPTION_HELP };
	*options++ = (struct option){ "json", no_argument, NULL, OPTION_JSON };
	for (int i = 0; i < COMMAND_MAX_FLAGS && command->flags[i].name; i++)
		*options++ = (struct option){ command->flags[i].name, command->flags[i].takes_value,
					      NULL, OPTION_FIRST_FLAG + i };
	*options = (struct option){};
}

static int call_command(const struct command *command, int argc, char **argv)
{
	struct option options[COMMAND_MAX_FLAGS + 3];
	struct call call = { .command = command, .operands = argv + 2 };
	/* Operands are gathered at the front of argv. The first is the command's name. */
	char **next = argv + 1;

	list_options(command, options);
	/* With the dash it keeps their order, whatever POSIXLY_CORRECT says. */
	for (int option; (option = getopt_long(argc, argv, "-h", options, NULL)) != -1;) {
		if (option == OPTION_OPERAND) {
			*next++ = optarg;
			if (command->takes_program && next > call.operands)
				break;
			continue;
		}
		if (option == OPTION_HELP) {
			fputs(command->help, stdout);
			return EXIT_SUCCESS;
		}
		if (option < OPTION_JSON) {
			point_to_help(&call);
			return EXIT_USAGE;
		}
		if (option == OPTION_JSON)
			call.json = true;
		else
			call.flags[option - OPTION_FIRST_FLAG] = optarg ? optarg : "";
	}

	while (optind < argc)
		*next++ = argv[optind++];
	*next = NULL;
	call.n_operands = (int)(next - call.operands);
	if (call.n_operands > command->max_operands)
		return wrong_call(&call, "unexpected argument \"%s\"",
				  call.operands[command->max_operands]);
	return command->run(&call);
}

static int dispatch(int argc, char **argv)
{
	const char *word = argv[argc > 2 && strcmp(argv[1], "--json") == 0 ? 2 : 1];

	if (!word) {
		print_help(stderr);
		return EXIT_USAGE;
	}
	if (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0 || strcmp(word, "help") == 0) {
		print_help(stdout);
		return EXIT_SUCCESS;
	}
	if (strcmp(word, "--version") == 0) {
		puts("verbsctl " PACKAGE_VERSION);
		return EXIT_SUCCESS;
	}

	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		if (strcmp(word, commands[i]->name) == 0)
			return call_command(commands[i], argc, argv);
	return wrong_call(&(struct call){}, "\"%s\" is not a command", word);
}

int main(int argc, char **argv)
{
	int status;

	/* They still fail as closed ones do, and are closed for a program that `run` starts. */
	if (!streams_fill(O_PATH | O_CLOEXEC))
		return fail("cannot open /dev/null in the place of a closed stream: %m");

	/* Not LC_NUMERIC: scripts read the numbers. */
	setlocale(LC_CTYPE, "");

	status = dispatch(argc, argv);
	if (fflush(stdout) != 0 || ferror(stdout))
		return fail("cannot write the output: %m");
	return status;
}
