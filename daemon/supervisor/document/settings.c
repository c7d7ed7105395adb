/* SPDX-License-Identifier: MIT */
/* The keys that a document shares with a [tenant] section. */
#include "daemon/supervisor/document/settings.h"

#include <assert.h>
#include <string.h>

#include "daemon/supervisor/config/keys.h"

static_assert(CONFIG_MAX_KEYS <= 32, "`given` has a bit for each key");

static void *setting_of(const struct tenant_config *tenant, const struct config_key *key)
{
	return (char *)tenant + key->offset;
}

/* A tenant's lists are keys of the document, and its numbers are keys of "limits". */
static bool is_limit(const struct config_key *key)
{
	return !value_is_item_list(key->type);
}

static bool is_given(const struct document *document, size_t index)
{
	return document->given & (UINT32_C(1) << index);
}

static int read_setting(struct document *document, const struct field *member, bool in_limits,
			struct suggestion *suggestion, struct reason *reason)
{
	struct config_key key;

	for (size_t i = 0; config_policy_key(i, &key); i++) {
		if (strcmp(key.name, suggestion->typed) != 0) {
			if (is_limit(&key) == in_limits)
				suggestion_offer(suggestion, key.name);
			continue;
		}
		if (is_limit(&key) != in_limits)
			return field_refuse(member, reason,
					    "the key is in the wrong place; put it %s \"limits\"",
					    in_limits ? "beside" : "inside");
		document->given |= UINT32_C(1) << i;
		return field_read(member, key.type, setting_of(document->settings, &key), reason);
	}
	return field_refuse_key(member, suggestion, reason);
}

int settings_read_list(struct document *document, const struct field *member,
		       struct suggestion *suggestion, struct reason *reason)
{
	return read_setting(document, member, false, suggestion, reason);
}

int settings_read_limits(struct document *document, const struct field *field,
			 struct reason *reason)
{
	int r = field_expect(field, json_type_object, "an object, such as {\"max_qps\": 64}",
			     reason);
	struct json_object_iter entry;

	if (r < 0)
		return r;
	json_object_object_foreachC(field->value, entry) {
		struct suggestion suggestion = { .typed = entry.key };
		struct field member;

		field_member(field, entry.key, &member);
		r = read_setting(document, &member, true, &suggestion, reason);
		if (r < 0)
			return r;
	}
	return 0;
}

static void print_list(const struct config_key *key, const struct item_list *list, FILE *stream)
{
	char *texts[LIST_MAX_PEERS];
	const size_t count = item_list_texts(key->type, list, texts);

	fprintf(stream, ",\"%s\":%s", key->name, list->count ? "[" : "");
	for (size_t i = 0; i < count; i++)
		fprintf(stream, "%s\"%s\"", i ? "," : "", texts[i]);
	fputs(list->count ? "]" : "", stream);
}

void settings_print(const struct document *document, FILE *stream)
{
	bool has_limits = false;
	struct config_key key;

	for (size_t i = 0; config_policy_key(i, &key); i++)
		if (is_given(document, i) && !is_limit(&key))
			print_list(&key, setting_of(document->settings, &key), stream);

	for (size_t i = 0; config_policy_key(i, &key); i++) {
		const uint64_t *value = setting_of(document->settings, &key);
		const char *quote;

		if (!is_given(document, i) || !is_limit(&key))
			continue;
		quote = key.type == &value_count_limit && *value < QUANTITY_MAX ? "" : "\"";
		fprintf(stream, "%s\"%s\":%s%s%s", has_limits ? "," : ",\"limits\":{", key.name,
			quote, value_show(key.type, *value).text, quote);
		has_limits = true;
	}
	fputs(has_limits ? "}" : "", stream);
}

static bool copy_list(struct item_list *to, const struct item_list *from)
{
	to->word = from->word;
	if (from->count == 0)
		return true;
	to->items = calloc(from->count, sizeof(*to->items));
	if (!to->items)
		return false;
	memcpy(to->items, from->items, from->count * sizeof(*to->items));
	to->count = from->count;
	return true;
}

struct tenant_config *document_resolve(const struct document *document,
				       const struct tenant_config *parent)
{
	struct tenant_config *tenant = tenant_config_new(document->name);
	bool is_whole;
	struct config_key key;

	if (!tenant)
		return NULL;
	is_whole = !document->has_user || id_list_add(&tenant->users, document->user) == 0;
	for (size_t i = 0; is_whole && config_policy_key(i, &key); i++) {
		const void *from = setting_of(
			parent && !is_given(document, i) ? parent : document->settings, &key);

		if (is_limit(&key))
			memcpy(setting_of(tenant, &key), from, sizeof(uint64_t));
		else
			is_whole = copy_list(setting_of(tenant, &key), from);
	}
	if (is_whole)
		return tenant;
	tenant_config_free(tenant);
	return NULL;
}
