/* SPDX-License-Identifier: MIT */
/* A provision's document: its own keys, those of a tenant, and its canonical form. */
#include "daemon/supervisor/document/document.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>

#include "daemon/supervisor/document/field.h"

/* A tenant's lists are keys of the document, and its rates and quotas are keys of "limits". */
static bool is_limit(const struct config_key *key)
{
	return key->kind == KEY_RATE || key->kind == KEY_QUOTA;
}

static bool is_given(const struct document *document, const struct config_key *key)
{
	return document->is_given[key - config_keys];
}

/* The key is `suggestion->typed`, and the object's other keys have been offered for it. */
static int read_setting(struct document *document, const struct field *member, bool in_limits,
			struct suggestion *suggestion, struct reason *reason)
{
	config_for_each_key(key) {
		if (key->kind == KEY_PLAIN)
			continue;
		if (strcmp(key->name, suggestion->typed) != 0) {
			if (is_limit(key) == in_limits)
				suggestion_offer(suggestion, key->name);
			continue;
		}
		if (is_limit(key) != in_limits)
			return field_refuse(member, reason,
					    "the key is in the wrong place; put it %s \"limits\"",
					    in_limits ? "beside" : "inside");
		document->is_given[key - config_keys] = true;
		return field_read(member, key->type, (char *)document->settings + key->offset,
				  reason);
	}
	return field_refuse_key(member, suggestion, reason);
}

static int read_limits(struct document *document, const struct field *field, struct reason *reason)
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

static int read_version(_unused_ struct document *document, const struct field *field,
			struct reason *reason)
{
	uint64_t version;
	const int r = field_read(field, &value_count, &version, reason);

	if (r == 0 && version != DOCUMENT_VERSION)
		return field_refuse(field, reason,
				    "this verbsd does not read version %s; write %d, or upgrade it",
				    quantity_count(version).text, DOCUMENT_VERSION);
	return r;
}

static int read_schema(_unused_ struct document *document, const struct field *field,
		       struct reason *reason)
{
	return field_expect(field, json_type_string, "the schema's address in quotes", reason);
}

static int read_name(struct document *document, const struct field *field, struct reason *reason)
{
	const int r = field_read_name(field, document->name, reason);

	if (r == 0 && !isalnum((unsigned char)document->name[strlen(document->name) - 1]))
		return field_refuse(
			field, reason,
			"\"%s\" cannot name a CDI device; end it with a letter or digit",
			document->name);
	return r;
}

static int read_tenant(struct document *document, const struct field *field, struct reason *reason)
{
	return field_read_name(field, document->tenant, reason);
}

/* The text of a string that has a letter or "_", as every user's name does. Otherwise NULL. */
static const char *name_in(const struct field *field)
{
	const char *text = json_object_is_type(field->value, json_type_string)
				   ? json_object_get_string(field->value)
				   : "";

	for (const char *c = text; *c; c++)
		if (isalpha((unsigned char)*c) || *c == '_')
			return text;
	return NULL;
}

/* A name is left for find_user(). */
static int read_user(struct document *document, const struct field *field, struct reason *reason)
{
	uint64_t uid = 0;
	const int r = name_in(field) ? 0 : field_read(field, &value_count, &uid, reason);

	if (r == -ENOMEM)
		return r;
	if (r < 0 || uid > MAX_ID)
		return field_refuse(
			field, reason,
			"this is not a uid; write one user of the host, as a name or a number from 0 to %u",
			MAX_ID);
	document->has_user = true;
	document->user = (uid_t)uid;
	return 0;
}

static int find_user(struct document *document, const struct field *top, bool may_block,
		     struct reason *reason)
{
	struct field member;
	int r;

	if (!field_member(top, "user", &member) || !name_in(&member))
		return 0;
	if (!may_block)
		return explain(reason, EWOULDBLOCK, "user: this is a name; write its numeric id");
	r = id_find_user(name_in(&member), &document->user, reason);
	return r < 0 ? explain(reason, -r, "user: %s", reason->text) : 0;
}

static int parse_ttl(_unused_ const struct value_type *type, char *text, void *field,
		     struct reason *reason)
{
	const char *advice;
	uint64_t usec;

	if (value_means_never(text))
		return 0;
	if (duration_parse_seconds(text, &usec, &advice) < 0)
		return explain(reason, EINVAL, "cannot take \"%.80s\" as a time; %s", text, advice);
	if (usec < USEC_PER_MSEC || usec > DOCUMENT_MAX_TTL_DAYS * USEC_PER_DAY)
		return explain(
			reason, EINVAL,
			"\"%.80s\" is out of range; write 1ms to %dd, or \"never\" to keep the provision until it is deleted",
			text, DOCUMENT_MAX_TTL_DAYS);
	*(uint64_t *)field = usec / USEC_PER_MSEC * NSEC_PER_MSEC;
	return 0;
}

static int read_ttl(struct document *document, const struct field *field, struct reason *reason)
{
	static const struct value_type ttl = { parse_ttl };

	return field_read(field, &ttl, &document->ttl, reason);
}

static int read_objects(struct document *document, const struct field *field, struct reason *reason)
{
	return objects_read(field, &document->held, reason);
}

static const struct {
	const char *key;
	int (*read)(struct document *document, const struct field *field, struct reason *reason);
} own_keys[] = {
	{ "$schema", read_schema }, { "version", read_version }, { "name", read_name },
	{ "tenant", read_tenant },  { "user", read_user },	 { "ttl", read_ttl },
	{ "limits", read_limits },  { "objects", read_objects },
};

static int read_member(struct document *document, const struct field *top, const char *key,
		       struct reason *reason)
{
	struct suggestion suggestion = { .typed = key };
	struct field member;

	field_member(top, key, &member);
	for (size_t i = 0; i < ARRAY_SIZE(own_keys); i++) {
		if (strcmp(key, own_keys[i].key) == 0)
			return own_keys[i].read(document, &member, reason);
		suggestion_offer(&suggestion, own_keys[i].key);
	}
	return read_setting(document, &member, false, &suggestion, reason);
}

static int read_top(struct document *document, const struct field *top, struct reason *reason)
{
	int r = field_expect(top, json_type_object, "one object, such as {\"name\": \"NAME\"}",
			     reason);
	struct json_object_iter entry;
	struct field member;

	/* A later version's keys would only confuse. */
	if (r == 0 && field_member(top, "version", &member))
		r = read_version(document, &member, reason);
	if (r < 0)
		return r;
	json_object_object_foreachC(top->value, entry) {
		r = read_member(document, top, entry.key, reason);
		if (r < 0)
			return r;
	}
	if (!field_member(top, "name", &member))
		return field_refuse(&member, reason, "this key is missing; add it");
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

static void print_limit(const struct config_key *key, uint64_t value, FILE *stream)
{
	const char *quote = key->type == &value_count_limit && value < QUANTITY_MAX ? "" : "\"";

	fprintf(stream, "\"%s\":%s%s%s", key->name, quote, value_show(key->type, value).text,
		quote);
}

/* As members of a JSON object. Each has a comma before it. */
static void print_settings(const struct document *document, FILE *stream)
{
	bool has_limits = false;

	config_for_each_key(key)
		if (is_given(document, key) && !is_limit(key))
			print_list(key, tenant_config_list(document->settings, key), stream);
	config_for_each_key(key) {
		if (!is_given(document, key) || !is_limit(key))
			continue;
		fputs(has_limits ? "," : ",\"limits\":{", stream);
		print_limit(key, *tenant_config_limit(document->settings, key), stream);
		has_limits = true;
	}
	fputs(has_limits ? "}" : "", stream);
}

/* No name, item or quantity has a character that JSON escapes. */
static int make_text(struct document *document, struct reason *reason)
{
	size_t size;
	FILE *stream = open_memstream(&document->text, &size);
	bool failed;

	if (!stream)
		return explain_no_memory(reason);
	fprintf(stream, "{\"version\":%d,\"name\":\"%s\"", DOCUMENT_VERSION, document->name);
	if (*document->tenant)
		fprintf(stream, ",\"tenant\":\"%s\"", document->tenant);
	if (document->has_user)
		fprintf(stream, ",\"user\":%u", document->user);
	if (document->ttl)
		fprintf(stream, ",\"ttl\":\"%s\"",
			duration_text(document->ttl / NSEC_PER_USEC).text);
	print_settings(document, stream);
	if (document->held.n_objects) {
		fputs(",\"objects\":", stream);
		objects_print(&document->held, stream);
	}
	fputc('}', stream);

	failed = ferror(stream);
	if (fclose(stream) != 0 || failed || !document->text)
		return explain_no_memory(reason);
	if (size > DOCUMENT_MAX_SIZE)
		return explain(
			reason, E2BIG,
			"with its defaults written out, the document has more than %d bytes; shorten it",
			DOCUMENT_MAX_SIZE);
	return 0;
}

static int parse(const void *bytes, size_t size, bool may_block, struct document **out,
		 struct reason *reason)
{
	_cleanup_(document_freep) struct document *document = calloc(1, sizeof(*document));
	_cleanup_(json_object_putp) struct json_object *tree = NULL;
	int r;

	if (size > DOCUMENT_MAX_SIZE)
		return explain(reason, E2BIG, "the document has more than %d bytes; shorten it",
			       DOCUMENT_MAX_SIZE);
	if (!document)
		return explain_no_memory(reason);
	vb__link__held__init(&document->held);
	document->settings = tenant_config_new("");
	if (!document->settings)
		return explain_no_memory(reason);

	r = field_read_tree(bytes, size, &tree, reason);
	if (r == 0)
		r = read_top(document, &(struct field){ .value = tree }, reason);
	if (r == 0)
		r = find_user(document, &(struct field){ .value = tree }, may_block, reason);
	if (r == 0)
		r = make_text(document, reason);
	if (r < 0)
		return r;

	memcpy(document->settings->name, document->name, sizeof(document->name));
	*out = TAKE_PTR(document);
	return 0;
}

int document_parse(const void *bytes, size_t size, struct document **out, struct reason *reason)
{
	return parse(bytes, size, false, out, reason);
}

int document_parse_with_names(const void *bytes, size_t size, struct document **out,
			      struct reason *reason)
{
	return parse(bytes, size, true, out, reason);
}

void document_free(struct document *document)
{
	if (document->settings)
		tenant_config_free(document->settings);
	objects_clear(&document->held);
	free(document->text);
	free(document);
}

struct tenant_config *document_resolve(const struct document *document,
				       const struct tenant_config *parent)
{
	struct tenant_config *tenant = tenant_config_new(document->name);
	int r;

	if (!tenant)
		return NULL;
	tenant->inherits_ports = document->settings->ports.count == 0;
	r = document->has_user ? id_list_add(&tenant->users, document->user) : 0;
	config_for_each_key(key) {
		const struct tenant_config *from =
			parent && !is_given(document, key) ? parent : document->settings;

		if (is_limit(key))
			*tenant_config_limit(tenant, key) = *tenant_config_limit(from, key);
		else if (key->kind == KEY_LIST && r == 0)
			r = item_list_copy(tenant_config_list(tenant, key),
					   tenant_config_list(from, key));
	}
	if (r == 0)
		return tenant;
	tenant_config_free(tenant);
	return NULL;
}

int document_compare_objects(const struct document *a, const struct document *b)
{
	const size_t common = MIN(a->held.n_objects, b->held.n_objects);

	for (size_t i = 0; i < common; i++)
		if (!objects_are_equal(a->held.objects[i], b->held.objects[i]))
			return (int)i;
	return a->held.n_objects == b->held.n_objects ? -1 : (int)common;
}
