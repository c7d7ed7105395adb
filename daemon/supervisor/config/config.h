/* SPDX-License-Identifier: MIT */
/* What the operator has decided: the keys, their values, and whom each tenant admits. */
#pragma once

#include <stdio.h>
#include <sys/types.h>

#include "base/cleanup.h"
#include "base/list.h"
#include "base/text.h"
#include "daemon/supervisor/config/id.h"
#include "daemon/supervisor/config/list.h"
#include "daemon/supervisor/core/identity.h"
#include "daemon/supervisor/core/reason.h"
#include "proto/link.h"
#include "proto/resource.h"

#define CONFIG_NAME_SIZE TEXT_NAME_SIZE
#define CONFIG_KEY_SIZE 32
/* A worker is told of them all in one frame. */
#define CONFIG_MAX_DEVICES 256
#define CONFIG_MAX_TENANTS 4096

struct device_config {
	char name[CONFIG_NAME_SIZE];
	Vb__Link__OdpMode odp;
	/* 0 for a real device. */
	Vb__Link__SoftProfile soft;
	/* Bits of Vb__Link__Habit. */
	uint32_t habits;
};

struct tenant_config {
	struct list in_config;
	char name[CONFIG_NAME_SIZE];
	struct id_list users, groups;
#define LIST(name, ...) struct item_list name;
#include "proto/keys.def"
	struct amounts limits;
	/* Indexed by Vb__Rate. */
	uint64_t rates[RATE_COUNT];
	/* Of a provision: its `ports` are just its parent's, and keep nobody else away. */
	bool inherits_ports;
};

struct config {
	Vb__Link__PollMode poll;
	Vb__Link__LandlockMode landlock;
	/* 0 is never. */
	uint64_t worker_timeout_ms;
	struct device_config devices[CONFIG_MAX_DEVICES];
	size_t n_devices;
	/* In the order of the files. Never empty. */
	struct list tenants;
	size_t n_tenants;
};

enum section_kind {
	/* Before a file's first heading. */
	SECTION_NONE,
	SECTION_DAEMON,
	SECTION_DEVICE,
	SECTION_TENANT,
};

/* A row of keys.def. */
struct config_key {
	char name[CONFIG_KEY_SIZE];
	enum {
		KEY_PLAIN,
		KEY_LIST,
		KEY_RATE,
		KEY_QUOTA,
	} kind;
	enum section_kind section;
	const struct value_type *type;
	/* Of its value, in the section's struct. */
	size_t offset;
	/* The default of a rate or a quota. Of a list, the index of the default among its words. */
	uint64_t initial;

	/* The fields of View, Reach or Policy in link.proto that tell a worker of a list. */
	const char *fields[3];
	/* A session gains nothing after its start, so it may only narrow while one is held. */
	bool is_of_view;
	/* No word of it allows less than another, and the supervisor applies a change itself. */
	bool is_placement;
	/* Its last word allows nothing, and so is within any list. */
	bool last_word_is_empty;
	/* What its first word allows, if a list can allow more. Otherwise NULL. */
	const struct item_list *first_word_means;
};

enum {
#define KEY(name, ...) CONFIG_KEY_##name,
#define LIST KEY
#define RATE KEY
#define QUOTA KEY
#include "proto/keys.def"
	CONFIG_KEY_COUNT
};

enum {
#define LIST(name, ...) CONFIG_LIST_##name,
#include "proto/keys.def"
	CONFIG_LIST_COUNT
};

extern const struct config_key config_keys[CONFIG_KEY_COUNT];

#define config_for_each_key(key)                                                                   \
	for (const struct config_key *(key) = config_keys; (key) < config_keys + CONFIG_KEY_COUNT; \
	     (key)++)

/* The key that the first `length` bytes name, in any letter case, or NULL. */
const struct config_key *config_find_key(const char *text, size_t length);

/* The value of a list, and of a rate or a quota. Like strchr(), these pass no const on. */
static inline struct item_list *tenant_config_list(const struct tenant_config *tenant,
						   const struct config_key *key)
{
	return (struct item_list *)((char *)tenant + key->offset);
}

static inline uint64_t *tenant_config_limit(const struct tenant_config *tenant,
					    const struct config_key *key)
{
	return (uint64_t *)((char *)tenant + key->offset);
}

/* With the defaults and no members, in no configuration. NULL if there is no memory. */
struct tenant_config *tenant_config_new(const char *name);
/* Takes it out of its configuration, if it is still in one. */
void tenant_config_free(struct tenant_config *tenant);

/* With the defaults and no sections. NULL if there is no memory. */
struct config *config_new(void);
void config_free(struct config *config);
DEFINE_CLEANUP(struct config *, config_free)

/* These find the section of that name, or add one with the defaults. NULL if they cannot. */
struct device_config *config_device(struct config *config, const char *name);
struct tenant_config *config_tenant(struct config *config, const char *name);

bool config_has_soft_device(const struct config *config);

/* NULL if no tenant admits this peer. */
const struct tenant_config *config_match(const struct config *config, const struct identity *peer);

/* Every setting, defaults included, as a file that means the same. */
void config_print(const struct config *config, FILE *stream);
