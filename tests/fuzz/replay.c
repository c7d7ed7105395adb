/* SPDX-License-Identifier: MIT */
/* A target's main() where there is no libFuzzer. It runs the files given, or else the seeds. */
#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "tests/fuzz/fuzz.h"

static void run(const char *name, const void *data, size_t size)
{
	printf("# %s\n", name);
	fflush(stdout);
	LLVMFuzzerTestOneInput(data, size);
}

static void run_file(const char *path)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	_cleanup_(freep) void *data = NULL;
	struct stat status;

	if (fd < 0 || fstat(fd, &status) < 0 || !(data = malloc((size_t)status.st_size + 1)) ||
	    read(fd, data, (size_t)status.st_size) != status.st_size)
		err(EXIT_FAILURE, "cannot read %s", path);
	closep(&fd);
	run(path, data, (size_t)status.st_size);
}

int main(int argc, char **argv)
{
	LLVMFuzzerInitialize(&argc, &argv);
	if (argc == 1)
		fuzz_seeds(run);
	for (int i = 1; i < argc; i++)
		run_file(argv[i]);
	puts("ok 1 - each input keeps the invariants\n1..1");
	return EXIT_SUCCESS;
}
