/* SPDX-License-Identifier: MIT */
/* The configuration: its defaults, which files make it up, and whom it admits. */
#include "daemon/supervisor/config/config.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <string.h>

#include "daemon/supervisor/config/file.h"

#define DEFAULT_WORKER_TIMEOUT_MS 30000

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-."

static const struct amounts default_limits = { {
	[VB__RESOURCE__SESSIONS] = 256,
	[VB__RESOURCE__CONTEXTS] = 512,
	[VB__RESOURCE__THREADS] = 1024,
	[VB__RESOURCE__PDS] = 4096,
	[VB__RESOURCE__MRS] = 65536,
	[VB__RESOURCE__CQS] = 16384,
	[VB__RESOURCE__CHANNELS] = 1024,
	[VB__RESOURCE__QPS] = 16384,
	[VB__RESOURCE__SRQS] = 1024,
	[VB__RESOURCE__AHS] = 65536,
	[VB__RESOURCE__BUFFERS] = 16384,
	[VB__RESOURCE__MEMORY] = 64 * GIB,
	[VB__RESOURCE__PINNED] = 4 * GIB,
	[VB__RESOURCE__ODP] = 64 * GIB,
} };

static const uint64_t default_rates[RATE_COUNT] = {
	[VB__RATE__BANDWIDTH] = UINT64_C(100000000000000) / 8,
	[VB__RATE__MESSAGE_RATE] = UINT64_C(10000000000),
	[VB__RATE__REQUEST_RATE] = 100000,
};

bool config_is_name(const char *text, size_t length)
{
	return isalnum((unsigned char)*text) && strspn(text, NAME_CHARACTERS) >= length &&
	       length < CONFIG_NAME_SIZE;
}

struct device_config *config_device(struct config *config, const char *name)
{
	struct device_config *device;

	for (size_t i = 0; i < config->n_devices; i++)
		if (strcasecmp(config->devices[i].name, name) == 0)
			return &config->devices[i];
	if (config->n_devices == CONFIG_MAX_DEVICES)
		return NULL;

	device = &config->devices[config->n_devices++];
	snprintf(device->name, sizeof(device->name), "%s", name);
	return device;
}

struct tenant_config *tenant_config_new(const char *name)
{
	struct tenant_config *tenant = calloc(1, sizeof(*tenant));

	if (!tenant)
		return NULL;
	list_init(&tenant->link);
	snprintf(tenant->name, sizeof(tenant->name), "%s", name);
	tenant->limits = default_limits;
	memcpy(tenant->rates, default_rates, sizeof(default_rates));
	return tenant;
}

struct tenant_config *config_tenant(struct config *config, const char *name)
{
	struct tenant_config *tenant;

	list_for_each(tenant, &config->tenants, link)
		if (strcasecmp(tenant->name, name) == 0)
			return tenant;

	tenant = config->n_tenants < CONFIG_MAX_TENANTS ? tenant_config_new(name) : NULL;
	if (!tenant)
		return NULL;
	config->n_tenants++;
	list_append(&config->tenants, &tenant->link);
	return tenant;
}

static int is_drop_in(const struct dirent *entry)
{
	return fnmatch("*.conf", entry->d_name, FNM_PERIOD | FNM_CASEFOLD) == 0;
}

static int read_drop_in(struct config *config, const char *directory, const char *name,
			struct reason *reason)
{
	char path[PATH_MAX + NAME_MAX + 1];

	snprintf(path, sizeof(path), "%s/%s", directory, name);
	return config_file_read(config, path, reason);
}

static int read_drop_ins(struct config *config, const char *main_path, struct reason *reason)
{
	const char *slash = strrchr(main_path, '/');
	char directory[PATH_MAX];
	struct dirent **entries;
	int count, r = 0;

	snprintf(directory, sizeof(directory), "%.*sconf.d",
		 slash ? (int)(slash + 1 - main_path) : 0, main_path);
	count = scandir(directory, &entries, is_drop_in, alphasort);
	if (count < 0 && errno == ENOENT)
		return 0;
	if (count < 0)
		return explain(reason, errno, "cannot list %s: %m", directory);

	for (int i = 0; i < count; i++) {
		if (r == 0)
			r = read_drop_in(config, directory, entries[i]->d_name, reason);
		free(entries[i]);
	}
	free(entries);
	return r;
}

static int add_default_tenant(struct config *config, struct reason *reason)
{
	struct tenant_config *tenant = config_tenant(config, "default");

	if (!tenant || id_list_add(&tenant->users, 0) < 0 ||
	    id_list_add(&tenant->users, geteuid()) < 0)
		return explain_no_memory(reason);
	return 0;
}

static int add_soft_device(struct config *config, struct reason *reason)
{
	struct device_config *device = config_device(config, "soft0");

	if (!device)
		return explain(reason, E2BIG, "--soft makes more than %d devices; remove one",
			       CONFIG_MAX_DEVICES);
	if (!device->soft)
		device->soft = VB__LINK__SOFT_PROFILE__FULL;
	return 0;
}

int config_load(const struct config_source *source, struct config **out, struct reason *reason)
{
	_cleanup_(config_freep) struct config *config = calloc(1, sizeof(*config));
	int r;

	if (!config)
		return explain_no_memory(reason);
	list_init(&config->tenants);
	config->worker_timeout_ms = DEFAULT_WORKER_TIMEOUT_MS;

	r = config_file_read(config, source->path, reason);
	if (r == 0 || (r == -ENOENT && source->may_be_missing))
		r = read_drop_ins(config, source->path, reason);
	if (r == 0 && list_is_empty(&config->tenants))
		r = add_default_tenant(config, reason);
	if (r == 0 && source->add_soft_device)
		r = add_soft_device(config, reason);
	if (r < 0)
		return r;

	*out = TAKE_PTR(config);
	return 0;
}

void tenant_config_free(struct tenant_config *tenant)
{
	list_remove(&tenant->link);
	id_list_clear(&tenant->users);
	id_list_clear(&tenant->groups);
	free(tenant->devices.items);
	free(tenant->gids.items);
	free(tenant->cpus.items);
	free(tenant->peers.items);
	free(tenant->pkeys.items);
	free(tenant->service_levels.items);
	free(tenant->traffic_classes.items);
	free(tenant);
}

void config_free(struct config *config)
{
	struct tenant_config *tenant;

	list_for_each(tenant, &config->tenants, link)
		tenant_config_free(tenant);
	free(config);
}

bool config_has_soft_device(const struct config *config)
{
	for (size_t i = 0; i < config->n_devices; i++)
		if (config->devices[i].soft)
			return true;
	return false;
}

const struct tenant_config *config_match(const struct config *config, const struct identity *peer)
{
	const struct tenant_config *tenant;

	list_for_each(tenant, &config->tenants, link)
		if (id_list_names(&tenant->users, peer->uid))
			return tenant;

	list_for_each(tenant, &config->tenants, link)
		for (size_t i = 0; i < peer->n_groups; i++)
			if (id_list_names(&tenant->groups, peer->groups[i]))
				return tenant;

	list_for_each(tenant, &config->tenants, link)
		if (id_list_has_everyone(&tenant->users) || id_list_has_everyone(&tenant->groups))
			return tenant;
	return NULL;
}
