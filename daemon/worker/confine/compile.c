/* SPDX-License-Identifier: MIT */
/* Prints the seccomp filter as C, so that the build compiles it once and no session has to. */
#include <err.h>
#include <stdio.h>
#include <string.h>

#include "daemon/worker/confine/calls.h"
#include "daemon/worker/confine/rules.h"

/* The first with SCMP_ACT_KILL_PROCESS. What the building kernel has is of no account. */
#define API_LEVEL 3

static void compile_into(FILE *file, bool has_devices)
{
	_cleanup_(seccomp_releasep) scmp_filter_ctx filter = NULL;
	int r = seccomp_api_set(API_LEVEL);

	if (r == 0)
		r = confine_rules_build(CONFINE_OWN_PID, has_devices, &filter);
	if (r == 0)
		r = seccomp_export_bpf(filter, fileno(file));
	if (r < 0)
		errx(EXIT_FAILURE, "cannot compile the filter: %s", strerror(-r));
}

static void print_program(const char *name, bool has_devices)
{
	FILE *file = tmpfile();
	struct sock_filter step;
	unsigned int length;

	if (!file)
		err(EXIT_FAILURE, "cannot make a temporary file");
	compile_into(file, has_devices);
	rewind(file);

	printf("const struct confine_program %s = { (const struct sock_filter[]){\n", name);
	for (length = 0; fread(&step, sizeof(step), 1, file) == 1; length++)
		printf("\t{ %#x, %d, %d, %#x },\n", step.code, step.jt, step.jf, step.k);
	printf("}, %u };\n", length);
	if (ferror(file) || fclose(file) != 0)
		err(EXIT_FAILURE, "cannot read the filter");
}

int main(void)
{
	puts("#include \"daemon/worker/confine/calls.h\"");
	print_program("confine_with_devices", true);
	print_program("confine_without_devices", false);
	if (fflush(stdout) != 0 || ferror(stdout))
		err(EXIT_FAILURE, "cannot write the filter");
	return EXIT_SUCCESS;
}
