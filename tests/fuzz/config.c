/* SPDX-License-Identifier: MIT */
/*
 * Fuzzes configuration files. What follows a form feed is read as a file of conf.d.
 *
 * A refusal must name the file. What is accepted must print as a file that means the same, and give
 * each tenant a Policy that fits a frame.
 */
#include <errno.h>
#include <grp.h>
#include <pwd.h>
#include <string.h>
#include <sys/mman.h>

#include "daemon/supervisor/config/file.h"
#include "tests/fuzz/meaning.h"

static int file;
static char path[32];

/* These replace the C library's, which might ask a directory server about every input. */
int getpwnam_r(const char *name, struct passwd *user, _unused_ char *buffer, _unused_ size_t size,
	       struct passwd **found)
{
	user->pw_uid = 2001;
	*found = strcmp(name, "mlops") == 0 ? user : NULL;
	return 0;
}

int getgrnam_r(const char *name, struct group *group, _unused_ char *buffer, _unused_ size_t size,
	       struct group **found)
{
	group->gr_gid = 3001;
	*found = strcmp(name, "rdma") == 0 ? group : NULL;
	return 0;
}

void fuzz_start(void)
{
	file = memfd_create("verbsd.conf", MFD_CLOEXEC);
	REQUIRE(file >= 0, "cannot make a file: %m");
	snprintf(path, sizeof(path), "/proc/self/fd/%d", file);
}

static void fill_file(const void *data, size_t size)
{
	REQUIRE(ftruncate(file, (off_t)size) == 0 && pwrite(file, data, size, 0) == (ssize_t)size,
		"cannot write the file: %m");
}

static int load(const void *data, size_t size, struct config **out, struct reason *reason)
{
	fill_file(data, size);
	return config_load(&(struct config_source){ .path = path }, out, reason);
}

static char *print(const struct config *config)
{
	char *text;
	size_t size;
	FILE *stream = open_memstream(&text, &size);

	config_print(config, stream);
	fclose(stream);
	return text;
}

static void check_accepted(const struct config *config)
{
	_cleanup_(freep) char *text = print(config), *again = NULL;
	_cleanup_(config_freep) struct config *copy = NULL;
	const struct tenant_config *tenant;
	struct reason reason;
	const int r = load(text, strlen(text), &copy, &reason);

	if (r == -EFBIG)
		return;
	REQUIRE(r == 0, "what is printed does not load: %s\n%s", reason.text, text);
	again = print(copy);
	REQUIRE(strcmp(text, again) == 0, "this:\n%s\nloads as:\n%s", text, again);
	list_for_each(tenant, &config->tenants, in_config)
		require_same_meaning(config, tenant, config_tenant(copy, tenant->name));
}

void fuzz_one(const uint8_t *data, size_t size)
{
	const uint8_t *drop_in = memchr(data, '\f', size);
	_cleanup_(config_freep) struct config *config = NULL;
	struct reason reason = {};
	int r = load(data, drop_in ? (size_t)(drop_in - data) : size, &config, &reason);

	if (r == 0 && drop_in) {
		fill_file(drop_in + 1, (size_t)(data + size - drop_in - 1));
		r = config_file_read(config, path, &reason);
	}
	if (r == 0)
		check_accepted(config);
	else
		REQUIRE((r == -EINVAL || r == -E2BIG || r == -EFBIG) &&
				strncmp(reason.text, path, strlen(path)) == 0,
			"a bad refusal, %d: %s", r, reason.text);
}

void fuzz_seeds(seed_fn *take)
{
	static const char *const seeds[][2] = {
		{ "devices", "[daemon]\npoll = busy\n[device rxe0]\nodp = off ; why\n"
			     "[device \"s\"]\nsoft: bare\n" },
		{ "members", "\ufeff[tenant a]\r\nusers = 7, MLops\r\n\t8\r\ngroups = 'rdma'\r\n" },
		{ "view", "[tenant a]\ndevices = rxe0, mlx5_0:1, mlx5_0:2\n"
			  "gid = 3-4, fd00::/8\ncpus = 0-3, 2-8\n" },
		{ "reach",
		  "[tenant a]\npeers = 192.0.2.0/24, ::1\npkeys = 0x8001\n"
		  "service_levels = 0, 3-4\ntraffic_classes = 0x68\nports = 4420, 7000 - 7099\n" },
		{ "quotas", "[tenant a]\nmax_qps = 1024\nmax_pinned = 1.25 GiB\nmax_odp = 16k\n" },
		{ "rates", "[tenant a]\nmax_bandwidth = 2.5 Gbit/s\nmax_message_rate = 10/s\n"
			   "[tenant b]\nmax_bandwidth = 3 MiB/s\nmax_request_rate = 5\n" },
		{ "spellings", "[tenant a]\nusers = 1-9, *\ngroups = \"rdma, 7\" ; why\n"
			       "devices = [mlx5_*:1]\npeers = [fd00::]/8\nmax_odp = 12.5%\n"
			       "max_qps = unlimited\nmax_bandwidth = 1 Gib/s\n" },
		{ "drop-in", "[tenant a]\ngid = 1\ncpus = any\n\f[Tenant A]\ngid = auto\n" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(seeds); i++)
		take(seeds[i][0], seeds[i][1], strlen(seeds[i][1]));
}
