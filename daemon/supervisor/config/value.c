/* SPDX-License-Identifier: MIT */
/* The types of value that a key can have. */
#include "daemon/supervisor/config/value.h"

#include <ctype.h>
#include <errno.h>
#include <grp.h>
#include <pwd.h>
#include <string.h>

#include "daemon/supervisor/config/config.h"
#include "daemon/supervisor/config/duration.h"
#include "daemon/supervisor/config/rate.h"
#include "daemon/supervisor/config/suggest.h"

char *value_unwrap(char *text)
{
	char *end;

	text += strspn(text, " \t");
	end = strchr(text, '\0');
	while (end > text && isblank((unsigned char)end[-1]))
		*--end = '\0';
	if ((*text != '"' && *text != '\'') || strchr(text + 1, *text) != end - 1)
		return text;
	end[-1] = '\0';
	return text + 1;
}

char *value_next_item(char **text)
{
	for (char *item; (item = strsep(text, ", \t"));)
		if (*item)
			return value_unwrap(item);
	return NULL;
}

struct quantity_kind {
	const char *noun;
	int (*parse)(const char *text, uint64_t *value, const char **advice);
	struct quantity_text (*show)(uint64_t value);
};

static int parse_quantity(const struct value_type *type, char *text, void *field,
			  struct reason *reason)
{
	const struct quantity_kind *kind = type->data;
	const char *advice;

	if (kind->parse(text, field, &advice) < 0)
		return explain(reason, EINVAL, "cannot take \"%.80s\" as a %s; %s", text,
			       kind->noun, advice);
	return 0;
}

struct quantity_text value_show(const struct value_type *type, uint64_t value)
{
	const struct quantity_kind *kind = type->data;

	return kind->show(value);
}

static void print_quantity(const struct value_type *type, const char *key, const void *field,
			   FILE *stream)
{
	fprintf(stream, "%s = %s\n", key, value_show(type, *(const uint64_t *)field).text);
}

static int parse_timeout(const char *text, uint64_t *milliseconds, const char **advice)
{
	*milliseconds = 0;
	if (strcasecmp(text, "never") == 0)
		return 0;
	if (duration_parse(text, milliseconds, advice) == 0 && *milliseconds >= 1000)
		return 0;
	*advice = "write 1s or more, such as \"30s\" or \"2min\", or \"never\"";
	return -EINVAL;
}

static struct quantity_text show_timeout(uint64_t milliseconds)
{
	return milliseconds ? duration_text(milliseconds) : (struct quantity_text){ "never" };
}

static const struct quantity_kind timeouts = { "timeout", parse_timeout, show_timeout };
static const struct quantity_kind counts = { "count", quantity_parse_count, quantity_count };
static const struct quantity_kind sizes = { "size", quantity_parse_size, quantity_size };
static const struct quantity_kind bandwidths = { "bandwidth", rate_parse_bandwidth,
						 rate_bandwidth };
static const struct quantity_kind frequencies = { "rate", rate_parse_frequency, rate_frequency };

const struct value_type value_timeout = { parse_quantity, print_quantity, &timeouts };
const struct value_type value_count = { parse_quantity, print_quantity, &counts };
const struct value_type value_size = { parse_quantity, print_quantity, &sizes };
const struct value_type value_bandwidth = { parse_quantity, print_quantity, &bandwidths };
const struct value_type value_frequency = { parse_quantity, print_quantity, &frequencies };

/* A list of them ends with zeroes. protobuf-c makes each of its enums an int. */
struct choice {
	const char *word;
	int value;
};

static int parse_choice(const struct value_type *type, char *text, void *field,
			struct reason *reason)
{
	struct suggestion suggestion = { .typed = text };

	for (const struct choice *choice = type->data; choice->word; choice++) {
		if (strcasecmp(text, choice->word) == 0) {
			*(int *)field = choice->value;
			return 0;
		}
		suggestion_offer(&suggestion, choice->word);
	}
	return explain(reason, EINVAL, "\"%.80s\" is not a choice; %s", text,
		       suggestion_text(&suggestion));
}

static void print_choice(const struct value_type *type, const char *key, const void *field,
			 FILE *stream)
{
	for (const struct choice *choice = type->data; choice->word; choice++)
		if (choice->value == *(const int *)field)
			fprintf(stream, "%s = %s\n", key, choice->word);
}

static const struct choice poll_modes[] = {
	{ "adaptive", VB__LINK__POLL_MODE__ADAPTIVE },
	{ "busy", VB__LINK__POLL_MODE__BUSY },
	{ "sleep", VB__LINK__POLL_MODE__SLEEP },
	{},
};

static const struct choice landlock_modes[] = {
	{ "required", VB__LINK__LANDLOCK_MODE__LANDLOCK_REQUIRED },
	{ "optional", VB__LINK__LANDLOCK_MODE__LANDLOCK_OPTIONAL },
	{},
};

static const struct choice odp_modes[] = {
	{ "auto", VB__LINK__ODP_MODE__AUTO },
	{ "native", VB__LINK__ODP_MODE__NATIVE },
	{ "off", VB__LINK__ODP_MODE__OFF },
	{},
};

static const struct choice soft_profiles[] = {
	{ "full", VB__LINK__SOFT_PROFILE__FULL },
	{ "bare", VB__LINK__SOFT_PROFILE__BARE },
	{},
};

const struct value_type value_poll = { parse_choice, print_choice, poll_modes };
const struct value_type value_landlock = { parse_choice, print_choice, landlock_modes };
const struct value_type value_odp = { parse_choice, print_choice, odp_modes };
const struct value_type value_soft = { parse_choice, print_choice, soft_profiles };

#define NO_ID ((id_t)-1)

struct id_kind {
	const char *noun;
	id_t (*find)(const char *name);
	size_t most;
};

static id_t find_user(const char *name)
{
	/* cppcheck-suppress getpwnamCalled ; one thread at a time reads a configuration */
	const struct passwd *user = getpwnam(name);

	return user ? user->pw_uid : NO_ID;
}

static id_t find_group(const char *name)
{
	/* cppcheck-suppress getgrnamCalled ; one thread at a time reads a configuration */
	const struct group *group = getgrnam(name);

	return group ? group->gr_gid : NO_ID;
}

/* The name as it was typed comes first, since the system may tell "Ann" from "ann". */
static id_t find_id(const struct id_kind *kind, const char *name)
{
	char lower[LOGIN_NAME_MAX] = "";
	const char *advice;
	uint64_t number;
	id_t id;

	if (quantity_parse_count(name, &number, &advice) == 0)
		return (id_t)MIN(number, NO_ID);
	id = kind->find(name);
	if (id != NO_ID || strlen(name) >= sizeof(lower))
		return id;

	for (size_t i = 0; name[i]; i++)
		lower[i] = (char)tolower((unsigned char)name[i]);
	return kind->find(lower);
}

static int parse_ids(const struct value_type *type, char *text, void *field, struct reason *reason)
{
	const struct id_kind *kind = type->data;
	struct id_list *list = field;

	list->count = 0;
	for (const char *word; (word = value_next_item(&text));) {
		const id_t id = find_id(kind, word);

		/* "1,000" would let in root. */
		if (word[0] == '0' && word[1] && !word[strspn(word, "0123456789")])
			return explain(
				reason, EINVAL,
				"\"%.80s\" starts with 0; write each id as plain digits, with no comma inside it",
				word);
		if (id == NO_ID)
			return explain(
				reason, EINVAL,
				"there is no %s \"%.80s\"; write names that this host knows, or numeric ids, with commas between them",
				kind->noun, word);
		if (id_list_add(list, id) < 0)
			return explain_no_memory(reason);
		if (list->count > kind->most)
			return explain(reason, E2BIG,
				       "there are more than %zu; put the users into one group",
				       kind->most);
	}
	return 0;
}

static void print_ids(_unused_ const struct value_type *type, const char *key, const void *field,
		      FILE *stream)
{
	const struct id_list *list = field;

	if (list->count == 0)
		return;
	fprintf(stream, "%s = %u", key, list->ids[0]);
	for (size_t i = 1; i < list->count; i++)
		fprintf(stream, ", %u", list->ids[i]);
	fputc('\n', stream);
}

static const struct id_kind users = { "user", find_user, CONFIG_MAX_USERS };
static const struct id_kind groups = { "group", find_group, CONFIG_MAX_GROUPS };

const struct value_type value_users = { parse_ids, print_ids, &users };
const struct value_type value_groups = { parse_ids, print_ids, &groups };
