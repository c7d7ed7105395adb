/* SPDX-License-Identifier: MIT */
#include "daemon/supervisor/config/config.h"

#include <assert.h>
#include <string.h>

#include "daemon/supervisor/config/port_set.h"

#define DEFAULT_WORKER_TIMEOUT_MS 30000

static bool is_tenant_key(const char *text, size_t length)
{
	const struct config_key *key = config_find_key(text, length);

	return key && key->section == SECTION_TENANT;
}

/* clang-format off */
/* What a LIST row can have as its items. Each is the members of a struct list_type. */
#define WORDS(...) .words = (const char *const[]){ __VA_ARGS__, NULL }
#define ITEMS_words(...) WORDS(__VA_ARGS__)
#define ITEMS_devices(...) \
	item_parse_device, LIST_MAX_ITEMS, WORDS(__VA_ARGS__), .is_key = is_tenant_key
#define ITEMS_gids(...) item_parse_gid, LIST_MAX_ITEMS, WORDS(__VA_ARGS__), .highest = UINT8_MAX
#define ITEMS_cpus(...) item_parse_cpus, LIST_MAX_ITEMS, WORDS(__VA_ARGS__), .highest = LIST_MAX_CPU
#define ITEMS_prefixes(...) item_parse_prefix, LIST_MAX_PEERS, WORDS(__VA_ARGS__)
#define ITEMS_pkeys(...) item_parse_pkey, LIST_MAX_ITEMS, WORDS(__VA_ARGS__)
#define ITEMS_ports(...) item_parse_ports, LIST_MAX_ITEMS, WORDS(__VA_ARGS__), .highest = UINT16_MAX
#define ITEMS_numbers(last, ...) \
	item_parse_range, LIST_MAX_ITEMS, WORDS(__VA_ARGS__), .highest = (last)

#define IN_DAEMON(member) offsetof(struct config, member)
#define IN_DEVICE(member) offsetof(struct device_config, member)
#define IN_TENANT(member) offsetof(struct tenant_config, member)

#define KEY(name, section, type, member) \
	{ #name, KEY_PLAIN, SECTION_##section, &(type), IN_##section(member) },
#define LIST(name, items, description, ...) \
	{ #name, KEY_LIST, SECTION_TENANT, &LIST_OF(ITEMS_##items), IN_TENANT(name), __VA_ARGS__ },
#define RATE(name, rate, type, initial) \
	{ #name, KEY_RATE, SECTION_TENANT, &value_##type##_limit, \
	  IN_TENANT(rates[VB__RATE__##rate]), initial },
#define QUOTA(name, resource, type, initial) \
	{ #name, KEY_QUOTA, SECTION_TENANT, &value_##type##_limit, \
	  IN_TENANT(limits.of[VB__RESOURCE__##resource]), initial },
/* clang-format on */

const struct config_key config_keys[CONFIG_KEY_COUNT] = {
#include "proto/keys.def"
};

#define KEY(name, ...) static_assert(sizeof(#name) <= CONFIG_KEY_SIZE, #name " is too long a name");
#define LIST KEY
#define RATE KEY
#define QUOTA KEY
#include "proto/keys.def"

const struct config_key *config_find_key(const char *text, size_t length)
{
	config_for_each_key(key)
		if (strlen(key->name) == length && strncasecmp(text, key->name, length) == 0)
			return key;
	return NULL;
}

struct config *config_new(void)
{
	struct config *config = calloc(1, sizeof(*config));

	if (!config)
		return NULL;
	list_init(&config->tenants);
	config->worker_timeout_ms = DEFAULT_WORKER_TIMEOUT_MS;
	return config;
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
	list_init(&tenant->in_config);
	snprintf(tenant->name, sizeof(tenant->name), "%s", name);
	config_for_each_key(key) {
		if (key->kind == KEY_LIST)
			tenant_config_list(tenant, key)->word = (unsigned int)key->initial;
		else if (key->kind != KEY_PLAIN)
			*tenant_config_limit(tenant, key) = key->initial;
	}
	return tenant;
}

struct tenant_config *config_tenant(struct config *config, const char *name)
{
	struct tenant_config *tenant;

	list_for_each(tenant, &config->tenants, in_config)
		if (strcasecmp(tenant->name, name) == 0)
			return tenant;

	tenant = config->n_tenants < CONFIG_MAX_TENANTS ? tenant_config_new(name) : NULL;
	if (!tenant)
		return NULL;
	config->n_tenants++;
	list_append(&config->tenants, &tenant->in_config);
	return tenant;
}

void tenant_config_free(struct tenant_config *tenant)
{
	list_remove(&tenant->in_config);
	id_list_clear(&tenant->users);
	id_list_clear(&tenant->groups);
	config_for_each_key(key)
		if (key->kind == KEY_LIST)
			free(tenant_config_list(tenant, key)->items);
	free(tenant);
}

void config_free(struct config *config)
{
	struct tenant_config *tenant;

	list_for_each(tenant, &config->tenants, in_config)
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

	list_for_each(tenant, &config->tenants, in_config)
		if (id_list_names(&tenant->users, peer->uid))
			return tenant;

	list_for_each(tenant, &config->tenants, in_config)
		for (size_t i = 0; i < peer->n_groups; i++)
			if (id_list_names(&tenant->groups, peer->groups[i]))
				return tenant;

	list_for_each(tenant, &config->tenants, in_config)
		if (id_list_has_everyone(&tenant->users) || id_list_has_everyone(&tenant->groups))
			return tenant;
	return NULL;
}

static void print_keys(enum section_kind section, const void *object, FILE *stream)
{
	config_for_each_key(key)
		if (key->section == section)
			key->type->print(key->type, key->name, (const char *)object + key->offset,
					 stream);
}

void config_print(const struct config *config, FILE *stream)
{
	const struct tenant_config *tenant;

	fputs("[daemon]\n", stream);
	print_keys(SECTION_DAEMON, config, stream);
	for (size_t i = 0; i < config->n_devices; i++) {
		fprintf(stream, "\n[device %s]\n", config->devices[i].name);
		print_keys(SECTION_DEVICE, &config->devices[i], stream);
	}
	list_for_each(tenant, &config->tenants, in_config) {
		fprintf(stream, "\n[tenant %s]\n", tenant->name);
		print_keys(SECTION_TENANT, tenant, stream);
	}
}
