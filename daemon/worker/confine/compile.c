/* SPDX-License-Identifier: MIT */
/* Prints the seccomp filter as C, so that the build compiles it once and no session has to. */
#include <err.h>
#include <stdio.h>
#include <string.h>

#include "daemon/worker/confine/calls.h"
#include "daemon/worker/confine/rules.h"

/* The first with SCMP_ACT_KILL_PROCESS. What the building kernel has is of no account. */
#define API_LEVEL 3

static void compile_into(FILE *file)
{
	_cleanup_(seccomp_releasep) scmp_filter_ctx filter = NULL;
	int r = seccomp_api_set(API_LEVEL);

	if (r == 0)
		r = confine_rules_build(CONFINE_OWN_PID, &filter);
	if (r == 0)
		r = seccomp_export_bpf(filter, fileno(file));
	if (r < 0)
		errx(EXIT_FAILURE, "cannot compile the filter: %s", strerror(-r));
}

int main(void)
{
	FILE *file = tmpfile();
	struct sock_filter step;
	unsigned int length;

	if (!file)
		err(EXIT_FAILURE, "cannot make a temporary file");
	compile_into(file);
	rewind(file);

	puts("#include \"daemon/worker/confine/calls.h\"\n"
	     "const struct sock_filter confine_program[] = {");
	for (length = 0; fread(&step, sizeof(step), 1, file) == 1; length++)
		printf("\t{ %#x, %d, %d, %#x },\n", step.code, step.jt, step.jf, step.k);
	printf("};\nconst unsigned short confine_program_length = %u;\n", length);

	if (ferror(file) || fclose(file) != 0 || fflush(stdout) != 0 || ferror(stdout))
		err(EXIT_FAILURE, "cannot write the filter");
	return EXIT_SUCCESS;
}
