/* SPDX-License-Identifier: MIT */
/* libFuzzer's entry points, and the check that all targets share. */
#include <dirent.h>
#include <err.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/cleanup.h"
#include "tests/fuzz/fuzz.h"
#include "tests/harness/scratch.h"

#define SEED_DIRECTORY "VERBSD_FUZZ_SEEDS"

static size_t descriptors_at_start;

void fuzz_fail(const char *file, int line, const char *format, ...)
{
	va_list arguments;

	fprintf(stderr, "%s:%d: ", file, line);
	va_start(arguments, format);
	vfprintf(stderr, format, arguments);
	va_end(arguments);
	fputc('\n', stderr);
	abort();
}

static size_t count_descriptors(void)
{
	DIR *directory = opendir("/proc/self/fd");
	size_t count = 0;

	REQUIRE(directory, "cannot list /proc/self/fd: %m");
	while (readdir(directory))
		count++;
	closedir(directory);
	return count;
}

static void write_seed(const char *name, const void *data, size_t size)
{
	_cleanup_(freep) char *path = format_string("%s/seed-%s", getenv(SEED_DIRECTORY), name);
	FILE *file = fopen(path, "we");

	if (!file || fwrite(data, 1, size, file) != size || fclose(file) != 0)
		err(EXIT_FAILURE, "cannot write %s", path);
}

int LLVMFuzzerInitialize(_unused_ int *argc, _unused_ char ***argv)
{
	if (getenv(SEED_DIRECTORY))
		fuzz_seeds(write_seed);
	fuzz_start();
	descriptors_at_start = count_descriptors();
	return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	size_t descriptors;

	fuzz_one(data, size);
	descriptors = count_descriptors();
	REQUIRE(descriptors == descriptors_at_start, "%zd descriptors have leaked",
		(ssize_t)(descriptors - descriptors_at_start));
	return 0;
}
