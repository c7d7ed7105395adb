/* SPDX-License-Identifier: MIT */
/*
 * A list goes into the fields of link.proto that its row names. What a field gets follows from its
 * type:
 *
 *   optional enum        the index of the list's word, or the number of words if it has items
 *   repeated uint32      the numbers of its ranges
 *   repeated Range       its ranges
 *   repeated Prefix      its prefixes
 *   repeated DeviceView  its devices, each with its ports
 */
#include "daemon/supervisor/config/policy.h"

#include <assert.h>

/* The message that an item becomes. */
union entry {
	Vb__Link__Prefix prefix;
	Vb__Link__Range range;
	struct {
		Vb__Link__DeviceView device;
		struct item_name name;
	};
};

/* A Policy, and room for all that it points to. */
struct policy {
	Vb__Link__Policy message;
	Vb__Link__View view;
	Vb__Link__Reach reach;
	Vb__Link__DeviceSettings settings[CONFIG_MAX_DEVICES],
		*setting_pointers[CONFIG_MAX_DEVICES];
	Vb__Link__Range sources[POLICY_MAX_SOURCE_RANGES],
		*source_pointers[POLICY_MAX_SOURCE_RANGES];

	/* What is still unused of three arrays, which follow this struct in this order. */
	union entry *entries;
	ProtobufCMessage **pointers;
	uint32_t *numbers;
};

static bool is_in_earlier_item(const struct item_list *list, size_t index, uint32_t number)
{
	for (const struct item *item = list->items; item < list->items + index; item++)
		if (item_is_range(item) && number >= item->first && number <= item->last)
			return true;
	return false;
}

/* Each number once, in the order in which they were written. */
static void add_numbers(struct policy *policy, const struct item_list *list, size_t index)
{
	const struct item *item = &list->items[index];

	for (uint32_t number = item->first; item_is_range(item) && number <= item->last; number++)
		if (!is_in_earlier_item(list, index, number))
			*policy->numbers++ = number;
}

static ProtobufCMessage *set_range(Vb__Link__Range *range, uint32_t first, uint32_t last)
{
	vb__link__range__init(range);
	range->first = first;
	range->last = last;
	return &range->base;
}

static void add_prefix(struct policy *policy, struct item *item)
{
	Vb__Link__Prefix *prefix = &policy->entries++->prefix;

	vb__link__prefix__init(prefix);
	prefix->gid = (ProtobufCBinaryData){ sizeof(item->gid), item->gid };
	prefix->bits = item->bits;
	*policy->pointers++ = &prefix->base;
}

/* The first item that names a device gathers the ports of them all. */
static void add_device(struct policy *policy, const struct item_list *list,
		       const struct item *first)
{
	union entry *entry;

	for (const struct item *item = list->items; item < first; item++)
		if (item_is_same_device(item, first))
			return;

	entry = policy->entries++;
	vb__link__device_view__init(&entry->device);
	entry->name = item_device_name(first);
	entry->device.name = entry->name.text;
	entry->device.ports = policy->numbers;
	for (const struct item *item = first; item < list->items + list->count; item++)
		if (item_is_same_device(item, first) && item->first)
			entry->device.ports[entry->device.n_ports++] = item->first;
	policy->numbers += entry->device.n_ports;
	*policy->pointers++ = &entry->device.base;
}

static int word_or_items(const struct config_key *key, const struct item_list *list)
{
	int index = (int)list->word;

	while (list->count > 0 && list_type_of(key->type)->words[index])
		index++;
	return index;
}

static void fill_field(struct policy *policy, ProtobufCMessage *message,
		       const ProtobufCFieldDescriptor *field, const struct config_key *key,
		       const struct item_list *list)
{
	void *value = (char *)message + field->offset;
	void *quantifier = (char *)message + field->quantifier_offset;
	ProtobufCMessage **const pointers = policy->pointers;
	uint32_t *const numbers = policy->numbers;

	if (field->type == PROTOBUF_C_TYPE_ENUM && field->label == PROTOBUF_C_LABEL_OPTIONAL) {
		*(int *)value = word_or_items(key, list);
		*(protobuf_c_boolean *)quantifier = true;
		return;
	}
	assert(field->label == PROTOBUF_C_LABEL_REPEATED);
	if (field->type == PROTOBUF_C_TYPE_UINT32) {
		for (size_t i = 0; i < list->count; i++)
			add_numbers(policy, list, i);
		*(uint32_t **)value = numbers;
		*(size_t *)quantifier = (size_t)(policy->numbers - numbers);
		return;
	}

	assert(field->descriptor == &vb__link__prefix__descriptor ||
	       field->descriptor == &vb__link__range__descriptor ||
	       field->descriptor == &vb__link__device_view__descriptor);
	for (size_t i = 0; i < list->count; i++)
		if (field->descriptor == &vb__link__device_view__descriptor)
			add_device(policy, list, &list->items[i]);
		else if (field->descriptor == &vb__link__range__descriptor)
			*policy->pointers++ = set_range(&policy->entries++->range,
							list->items[i].first, list->items[i].last);
		else if (list->items[i].is_prefix)
			add_prefix(policy, &list->items[i]);
	*(ProtobufCMessage ***)value = pointers;
	*(size_t *)quantifier = (size_t)(policy->pointers - pointers);
}

static void describe_list(struct policy *policy, const struct config_key *key,
			  const struct item_list *list)
{
	ProtobufCMessage *const messages[] = { &policy->view.base, &policy->reach.base,
					       &policy->message.base };

	for (size_t i = 0; i < ARRAY_SIZE(key->fields) && key->fields[i]; i++) {
		const ProtobufCFieldDescriptor *field = NULL;
		size_t m;

		for (m = 0; !field && m < ARRAY_SIZE(messages); m++)
			field = protobuf_c_message_descriptor_get_field_by_name(
				messages[m]->descriptor, key->fields[i]);
		assert(field);
		fill_field(policy, messages[m - 1], field, key, list);
	}
}

static void describe_devices(struct policy *policy, const struct config *config)
{
	for (size_t i = 0; i < config->n_devices; i++) {
		const struct device_config *device = &config->devices[i];
		Vb__Link__DeviceSettings *settings = &policy->settings[i];

		vb__link__device_settings__init(settings);
		settings->name = (char *)device->name;
		settings->has_odp = true;
		settings->odp = device->odp;
		settings->has_soft = device->soft != 0;
		settings->soft = device->soft;
		settings->has_habits = device->habits != 0;
		settings->habits = device->habits;
		policy->setting_pointers[i] = settings;
	}
	policy->message.n_devices = config->n_devices;
	policy->message.devices = policy->setting_pointers;
}

/* An item goes into one field, and needs at most an entry, and a port or its range's numbers. */
static struct policy *allocate(const struct tenant_config *tenant)
{
	size_t n_items = 0, n_numbers = 0;
	struct policy *policy;

	config_for_each_key(key) {
		const struct item_list *list =
			key->kind == KEY_LIST ? tenant_config_list(tenant, key) : NULL;

		for (size_t i = 0; list && i < list->count; i++, n_items++) {
			const struct item *item = &list->items[i];

			if (key != &config_keys[CONFIG_KEY_ports])
				n_numbers += item_is_range(item) ? item->last - item->first + 1 : 1;
		}
	}
	policy = malloc(sizeof(*policy) + n_items * (sizeof(union entry) + sizeof(void *)) +
			n_numbers * sizeof(uint32_t));
	if (!policy)
		return NULL;
	policy->entries = (union entry *)(policy + 1);
	policy->pointers = (ProtobufCMessage **)(policy->entries + n_items);
	policy->numbers = (uint32_t *)(policy->pointers + n_items);
	return policy;
}

Vb__Link__Policy *policy_new(const struct config *config, const struct tenant_config *tenant)
{
	struct policy *policy = allocate(tenant);
	Vb__Link__Policy *message;

	if (!policy)
		return NULL;
	message = &policy->message;
	vb__link__policy__init(message);
	message->tenant = (char *)tenant->name;
	message->n_limits = RESOURCE_COUNT;
	message->limits = (uint64_t *)tenant->limits.of;
	message->n_rates = RATE_COUNT;
	message->rates = (uint64_t *)tenant->rates;
	message->has_poll = true;
	message->poll = config->poll;
	message->has_landlock = true;
	message->landlock = config->landlock;
	describe_devices(policy, config);

	vb__link__view__init(&policy->view);
	vb__link__reach__init(&policy->reach);
	message->view = &policy->view;
	message->reach = &policy->reach;
	config_for_each_key(key)
		if (key->kind == KEY_LIST)
			describe_list(policy, key, tenant_config_list(tenant, key));
	return message;
}

void policy_set_source_ports(Vb__Link__Policy *message, const struct source_ports *sources)
{
	struct policy *policy = container_of(message, struct policy, message);

	for (size_t i = 0; i < sources->count; i++) {
		set_range(&policy->sources[i], sources->ranges[i].first, sources->ranges[i].last);
		policy->source_pointers[i] = &policy->sources[i];
	}
	policy->reach.source_ports = policy->source_pointers;
	policy->reach.n_source_ports = sources->count;
}
