/* SPDX-License-Identifier: MIT */
/* A job for witness.sh. It takes the steps that its arguments name, and exits with 1 if one fails.
 */
#include <dlfcn.h>
#include <errno.h>
#include <infiniband/verbs.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define VERB(name) ((__typeof__(&(name)))dlsym(library, #name))

static void *library;

static struct ibv_device *first_device(void)
{
	struct ibv_device **list = VERB(ibv_get_device_list)(NULL);

	return list ? list[0] : NULL;
}

/* As Python's subprocess does, it passes on no descriptor but the first three. */
static bool launch(char *const *arguments)
{
	const pid_t child = fork();
	int status = -1;

	if (child == 0) {
		closefrom(STDERR_FILENO + 1);
		execvp(arguments[0], arguments);
		_exit(1);
	}
	return waitpid(child, &status, 0) == child && status == 0;
}

static bool take(const char *step)
{
	if (strcmp(step, "load") == 0)
		library = dlopen("libibverbs.so.1", RTLD_NOW);
	if (strcmp(step, "quit") == 0)
		_exit(7);
	if (strcmp(step, "die") == 0)
		return raise(SIGKILL) == 0;
	if (strcmp(step, "list") == 0)
		return first_device();
	if (strcmp(step, "describe") == 0)
		return VERB(ibv_get_device_guid)(first_device()) != 0;
	if (strcmp(step, "open") == 0)
		return first_device() && VERB(ibv_open_device)(first_device());
	if (strcmp(step, "await") == 0)
		return puts("ready") >= 0 && fflush(stdout) == 0 && getchar() == EOF;
	if (strcmp(step, "childless") == 0)
		return waitpid(-1, NULL, WNOHANG | __WALL) < 0 && errno == ECHILD;
	return library;
}

int main(int argc, char **argv)
{
	for (int i = 1; i < argc; i++) {
		if (strcmp(argv[i], "launch") == 0)
			return !launch(&argv[i + 1]);
		if (!take(argv[i]))
			return 1;
	}
	return 0;
}
