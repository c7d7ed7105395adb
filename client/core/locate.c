/* SPDX-License-Identifier: MIT */
#include "client/core/locate.h"

#include <libgen.h>
#include <link.h>
#include <stdio.h>
#include <string.h>

#include "base/cleanup.h"
#include "client/core/command.h"

/* Where libtool leaves verbsctl. */
#define BUILD_DIRECTORY "/client/.libs/"
#define DROP_IN_NAME "libverbsd-preload.so"

static int locate(const char *built, const char *installed, char path[PATH_MAX])
{
	_cleanup_(freep) char *self = realpath("/proc/self/exe", NULL);
	const char *directory = self ? strstr(self, BUILD_DIRECTORY) : NULL;

	if (directory)
		snprintf(path, PATH_MAX, "%.*s/%s", (int)(directory - self), self, built);
	else
		snprintf(path, PATH_MAX, "%s", installed);
	if (access(path, R_OK) < 0)
		return fail("cannot read %s: %m; %s", path,
			    directory ? "run make" : "install verbsd again");
	return EXIT_SUCCESS;
}

const char *locate_socket(void)
{
	const char *path = secure_getenv("VERBSD_SOCKET");

	return path && *path ? path : VB_DEFAULT_SOCKET;
}

int locate_daemon(char path[PATH_MAX])
{
	return locate("daemon/verbsd", SBINDIR "/verbsd", path);
}

int locate_drop_in(char path[PATH_MAX])
{
	return locate("dropin/.libs/" DROP_IN_NAME, PKGLIBDIR "/" DROP_IN_NAME, path);
}

int locate_conformance(char path[PATH_MAX])
{
	return locate("client/selftest/verbsd-conformance", PKGLIBEXECDIR "/verbsd-conformance",
		      path);
}

int locate_selftest_job(char path[PATH_MAX])
{
	return locate("client/selftest/verbsd-selftest-job", PKGLIBEXECDIR "/verbsd-selftest-job",
		      path);
}

struct search {
	const char *name;
	const char *found;
};

static int match_library(struct dl_phdr_info *library, _unused_ size_t size, void *data)
{
	struct search *search = data;
	const char *slash = strrchr(library->dlpi_name, '/');
	const size_t length = strlen(search->name);

	if (!slash || strncmp(slash + 1, search->name, length) != 0 ||
	    strncmp(slash + 1 + length, ".so", 3) != 0)
		return 0;
	search->found = library->dlpi_name;
	return 1;
}

int locate_library(const char *name, char path[PATH_MAX])
{
	struct search search = { .name = name };
	_cleanup_(freep) char *directory = NULL;

	if (!dl_iterate_phdr(match_library, &search))
		return fail("verbsctl has not loaded %s.so; build it with shared libraries", name);

	/* The directory alone is resolved, because the soname is a link. */
	snprintf(path, PATH_MAX, "%s", search.found);
	directory = realpath(dirname(path), NULL);
	if (!directory)
		return fail("cannot find %s: %m", search.found);
	snprintf(path, PATH_MAX, "%s%s", directory, strrchr(search.found, '/'));
	return EXIT_SUCCESS;
}
