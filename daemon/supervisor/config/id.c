/* SPDX-License-Identifier: MIT */
/* Users and groups: their names, and lists of them. */
#include "daemon/supervisor/config/id.h"

#include <ctype.h>
#include <errno.h>
#include <grp.h>
#include <limits.h>
#include <pwd.h>
#include <string.h>

#include "base/cleanup.h"

#define BLANKS " \t"
#define DIGITS "0123456789"

#define NO_ID ((id_t)-1)
/* A group's entry has the name of each member. This holds millions. */
#define MAX_ENTRY_BYTES (256 * MIB)

struct id_kind {
	const char *noun;
	/* Returns a positive errno, or 0 with NO_ID if there is no such name. */
	int (*ask)(const char *name, char *buffer, size_t size, id_t *id);
	size_t most;
};

static int append(id_t **ids, size_t *count, const id_t *more, size_t n_more)
{
	id_t *longer = reallocarray(*ids, *count + n_more, sizeof(*longer));

	if (!longer)
		return -ENOMEM;
	memcpy(longer + *count, more, n_more * sizeof(*more));
	*ids = longer;
	*count += n_more;
	return 0;
}

static bool has_single(const struct id_list *list, id_t id)
{
	for (size_t i = 0; i < list->count; i++)
		if (list->ids[i] == id)
			return true;
	return false;
}

int id_list_add(struct id_list *list, id_t id)
{
	return has_single(list, id) ? 0 : append(&list->ids, &list->count, &id, 1);
}

void id_list_clear(struct id_list *list)
{
	free(list->ids);
	free(list->bounds);
	*list = (struct id_list){};
}

static bool is_everyone(const id_t range[2])
{
	return range[0] == 0 && range[1] == MAX_ID;
}

bool id_list_names(const struct id_list *list, id_t id)
{
	for (size_t i = 0; i < list->n_bounds; i += 2)
		if (list->bounds[i] <= id && id <= list->bounds[i + 1] &&
		    !is_everyone(&list->bounds[i]))
			return true;
	return has_single(list, id);
}

bool id_list_has_everyone(const struct id_list *list)
{
	for (size_t i = 0; i < list->n_bounds; i += 2)
		if (is_everyone(&list->bounds[i]))
			return true;
	return false;
}

static int ask_user(const char *name, char *buffer, size_t size, id_t *id)
{
	struct passwd entry, *found = NULL;
	const int error = getpwnam_r(name, &entry, buffer, size, &found);

	*id = found ? found->pw_uid : NO_ID;
	return error;
}

static int ask_group(const char *name, char *buffer, size_t size, id_t *id)
{
	struct group entry, *found = NULL;
	const int error = getgrnam_r(name, &entry, buffer, size, &found);

	*id = found ? found->gr_gid : NO_ID;
	return error;
}

static const struct id_kind users = { "user", ask_user, CONFIG_MAX_USERS };
static const struct id_kind groups = { "group", ask_group, CONFIG_MAX_GROUPS };

/* ENOENT is a failure too: from glibc, it means that a name service could not be reached. */
static int look_up(const struct id_kind *kind, const char *name, id_t *id, struct reason *reason)
{
	int error = ERANGE;

	for (size_t size = 16 * KIB; error == ERANGE && size <= MAX_ENTRY_BYTES; size *= 4) {
		_cleanup_(freep) char *buffer = malloc(size);

		error = buffer ? kind->ask(name, buffer, size, id) : ENOMEM;
	}
	if (error == 0)
		return 0;
	return explain(
		reason, EIO,
		"the look-up of the %s \"%.80s\" failed: %s; check the host's name service and the spelling, or write a numeric id",
		kind->noun, name, strerror(error));
}

/* The name as it was typed comes first, since the system may tell "Ann" from "ann". */
static int find_name(const struct id_kind *kind, const char *name, id_t *id, struct reason *reason)
{
	char lower[LOGIN_NAME_MAX] = "";
	int r = look_up(kind, name, id, reason);

	for (size_t i = 0; name[i] && i + 1 < sizeof(lower); i++)
		lower[i] = (char)tolower((unsigned char)name[i]);
	if (r == 0 && *id == NO_ID && strlen(name) < sizeof(lower) && strcmp(name, lower) != 0)
		r = look_up(kind, lower, id, reason);
	if (r < 0 || *id != NO_ID)
		return r;
	return explain(reason, EINVAL, "there is no %s \"%.80s\"", kind->noun, name);
}

int id_find_user(const char *name, id_t *id, struct reason *reason)
{
	const int r = find_name(&users, name, id, reason);

	return r != -EINVAL ? r
			    : explain(reason, EINVAL,
				      "%s; write a name that this host knows, or a numeric id",
				      reason->text);
}

/* "7" or "7-9". */
static bool is_numeric(const char *word)
{
	const char *rest = word + strspn(word, DIGITS);

	if (rest > word && rest[0] == '-' && rest[1])
		rest += 1 + strspn(rest + 1, DIGITS);
	return rest > word && !*rest;
}

static int read_numbers(const struct id_kind *kind, const char *word, id_t range[2],
			struct reason *reason)
{
	const char *dash = strchr(word, '-');
	const char *const parts[] = { word, dash ? dash + 1 : word };

	for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
		const uint64_t number = strtoull(parts[i], NULL, 10);

		/* "1,000" would let in root. */
		if (parts[i][0] == '0' && isdigit((unsigned char)parts[i][1]))
			return explain(
				reason, EINVAL,
				"\"%.80s\" starts with 0; write each id as plain digits, with no comma inside it",
				parts[i]);
		if (number > MAX_ID)
			return explain(reason, EINVAL,
				       "there is no %s \"%.80s\"; write ids from 0 to %u",
				       kind->noun, parts[i], MAX_ID);
		range[i] = (id_t)number;
	}
	if (range[1] < range[0])
		return explain(reason, EINVAL,
			       "%s ends before it starts; write both ids in full, the lower first",
			       word);
	return 0;
}

static int read_range(const struct id_kind *kind, const char *word, id_t range[2],
		      struct reason *reason)
{
	int r;

	if (strcmp(word, "*") == 0) {
		range[0] = 0;
		range[1] = MAX_ID;
		return 0;
	}
	if (is_numeric(word))
		return read_numbers(kind, word, range, reason);

	r = find_name(kind, word, &range[0], reason);
	range[1] = range[0];
	if (r != -EINVAL)
		return r;
	return explain(
		reason, EINVAL,
		"%s; write names that this host knows, numeric ids, ranges such as 2001-2010, or * for everyone, with commas between them, and quotes around a name that has a blank%s",
		reason->text,
		kind == &users && strchr("@%", *word) ? "; a group goes in groups" : "");
}

static int add_word(const struct id_kind *kind, const char *word, struct id_list *list,
		    struct reason *reason)
{
	id_t range[2] = {};
	int r = read_range(kind, word, range, reason);

	if (r < 0)
		return r;
	r = range[0] == range[1] ? id_list_add(list, range[0])
				 : append(&list->bounds, &list->n_bounds, range, 2);
	if (r < 0)
		return explain_no_memory(reason);
	if (list->count + list->n_bounds > kind->most)
		return explain(
			reason, E2BIG,
			"there are more than %zu; write ranges, or put the users into one group",
			kind->most);
	return 0;
}

/* Between quotes a blank is part of a name. A comma never is, and a number has no blank. */
static int add_quoted(const struct id_kind *kind, char *text, struct id_list *list,
		      struct reason *reason)
{
	const char *separators = text[strspn(text, DIGITS "-," BLANKS)] ? "," : "," BLANKS;
	int r = 0;

	for (char *word; r == 0 && (word = strsep(&text, separators));) {
		word = value_unwrap(word);
		if (*word)
			r = add_word(kind, word, list, reason);
	}
	return r;
}

static int parse_ids(const struct value_type *type, char *text, void *field, struct reason *reason)
{
	int r = 0;

	id_list_clear(field);
	text = value_unbracket(text);
	while (r == 0 && text && *(text += strspn(text, "," BLANKS))) {
		char *word = text;

		if (*word != '"' && *word != '\'') {
			r = add_word(type->data, strsep(&text, "," BLANKS), field, reason);
			continue;
		}
		text = strchr(word + 1, *word);
		if (!text)
			return explain(reason, EINVAL, "%.80s has no closing quote; add it", word);
		*text++ = '\0';
		r = add_quoted(type->data, word + 1, field, reason);
	}
	return r;
}

static int is_more_ids(const struct value_type *type, char *text, const void *field,
		       struct reason *reason)
{
	_cleanup_(id_list_clear) struct id_list more = {};
	const int r = parse_ids(type, text, &more, reason);

	/* A comment must not make a list of numbers depend on the name service. */
	if (r < 0)
		return r == -ENOMEM ? r : 0;
	for (size_t i = 0; i < more.count; i++)
		if (!id_list_names(field, more.ids[i]))
			return 1;
	return more.n_bounds > 0;
}

static void print_ids(_unused_ const struct value_type *type, const char *key, const void *field,
		      FILE *stream)
{
	const struct id_list *list = field;

	if (list->count + list->n_bounds == 0)
		return;
	fprintf(stream, "%s = ", key);
	for (size_t i = 0; i < list->count; i++)
		fprintf(stream, "%s%u", i ? ", " : "", list->ids[i]);
	for (size_t i = 0; i < list->n_bounds; i += 2) {
		fputs(list->count + i > 0 ? ", " : "", stream);
		if (is_everyone(&list->bounds[i]))
			fputc('*', stream);
		else
			fprintf(stream, "%u-%u", list->bounds[i], list->bounds[i + 1]);
	}
	fputc('\n', stream);
}

const struct value_type value_users = { parse_ids, print_ids, &users, is_more_ids, true };
const struct value_type value_groups = { parse_ids, print_ids, &groups, is_more_ids, true };
