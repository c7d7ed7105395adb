/* SPDX-License-Identifier: MIT */
/* The sections of the configuration, and the keys of each. */
#pragma once

#include "daemon/supervisor/config/config.h"

#define CONFIG_KEY_SIZE 32
#define CONFIG_MAX_KEYS 32
#define CONFIG_TENANT_LISTS 7

/* Zeroes before a file's first heading. */
struct section {
	const struct section_kind *kind;
	/* What its keys set: the config, a device_config or a tenant_config. */
	void *object;
};

struct config_key {
	const struct section_kind *kind;
	char name[CONFIG_KEY_SIZE];
	const struct value_type *type;
	/* Of its field, in what the section sets. */
	size_t offset;
};

/* The keys of a tenant's view, reach and limits, from index 0. False past the last. */
bool config_policy_key(size_t index, struct config_key *key);

/* `heading` is as typed: "[tenant training]". These two write over the text that they parse. */
int section_open(struct config *config, char *heading, struct section *section,
		 struct reason *reason);
int section_set(const struct section *section, const char *name, char *value,
		struct reason *reason);

/* Refuses what follows a ";" in the value of a key that is set, if it may be meant as items. */
int section_check_remark(const struct section *section, const char *name, const char *remark,
			 struct reason *reason);

/* Whether the first `length` bytes are a key of any section, in any letter case. */
bool config_is_key(const char *text, size_t length);
bool config_is_tenant_key(const char *text, size_t length);

/* A key whose value is a list, as it is printed. It points into the configuration. */
struct setting {
	const char *key;
	char *texts[LIST_MAX_PEERS];
	size_t count;
};

/* Those of a tenant's view and reach. */
void config_tenant_lists(const struct tenant_config *tenant,
			 struct setting settings[CONFIG_TENANT_LISTS]);
