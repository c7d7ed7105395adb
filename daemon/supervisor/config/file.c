/* SPDX-License-Identifier: MIT */
/*
 * Reading the configuration's files.
 *
 * A library for INI would leave nearly all of this to do. A line may be of any length, a section
 * may have no keys, an indented line is a key or more of a list according to its text, and a ";"
 * is refused where it would hide part of a list.
 */
#include "daemon/supervisor/config/file.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <string.h>

#include "daemon/supervisor/config/guess.h"

#define BLANKS " \t"
#define SPACES BLANKS "\f\v"
/* No name or value is nearly as long, so a longer word is a list that lacks its commas. */
#define MAX_WORD 196

static const struct {
	const char *word, *heading;
} kinds[] = {
	[SECTION_DAEMON] = { "daemon", "[daemon]" },
	[SECTION_DEVICE] = { "device", "[device NAME]" },
	[SECTION_TENANT] = { "tenant", "[tenant NAME]" },
};

struct section {
	enum section_kind kind;
	/* What its keys set: the config, a device_config or a tenant_config. */
	void *object;
};

/* One that has more than blanks and a comment. */
struct line {
	enum line_kind {
		END_OF_FILE,
		HEADING,
		SETTING,
		/* More of the value above it. */
		CONTINUATION,
		HAS_LONG_WORD,
		NONSENSE,
	} kind;
	unsigned int number;
	/* Without its indentation and comment. Once a setting is read, its key alone. */
	char *text;
	/* What follows a ";", up to the next sign of a comment, or NULL. */
	const char *remark;

	/* Of a setting that has been read: its section's object, and the setting before it. */
	const void *object;
	const struct line *previous;
};

struct reader {
	struct section section;
	const struct line *last_setting;
	/* The line that a refusal is about. */
	const struct line *at;
	struct reason *reason;
};

static int load_text(const char *path, char **out, struct reason *reason)
{
	_cleanup_(freep) char *text = malloc(CONFIG_FILE_MAX_BYTES + 1);
	FILE *file = text ? fopen(path, "re") : NULL;
	const size_t size = file ? fread(text, 1, CONFIG_FILE_MAX_BYTES + 1, file) : 0;
	const int error = !file || ferror(file) ? errno : 0;

	if (file)
		fclose(file);
	if (!file || error)
		return explain(reason, error, "cannot read %s: %s", path, strerror(error));
	if (size > CONFIG_FILE_MAX_BYTES)
		return explain(reason, EFBIG, "%s is larger than 1 MiB; split it up in conf.d",
			       path);
	if (memchr(text, '\0', size))
		return explain(reason, EINVAL,
			       "%s has NUL bytes, as UTF-16 does; save it as UTF-8 text", path);

	text[size] = '\0';
	*out = TAKE_PTR(text);
	return 0;
}

/* Byte-order marks, and the spaces that come with text pasted from a page. */
static void blank_invisibles(char *text)
{
	static const char *const invisibles[] = { "\ufeff", "\u00a0", "\u202f", "\u200b" };

	for (size_t i = 0; i < ARRAY_SIZE(invisibles); i++)
		for (char *at = text; (at = strstr(at, invisibles[i]));)
			memset(at, ' ', strlen(invisibles[i]));
}

static char *trim_end(char *text, const char *blanks)
{
	for (size_t n = strlen(text); n > 0 && strchr(blanks, text[n - 1]);)
		text[--n] = '\0';
	return text;
}

static char *trim(char *text)
{
	return trim_end(text + strspn(text, SPACES), SPACES);
}

/* Returns the line's remark, or NULL. */
static const char *cut_comment(char *line)
{
	char *end = line, *remark = NULL;

	while (*end && !(strchr("#;", *end) && (end == line || strchr(BLANKS "]", end[-1]))))
		end++;
	if (*end == ';') {
		remark = end + 1 + strspn(end + 1, BLANKS);
		remark[strcspn(remark, "#;")] = '\0';
		trim_end(remark, BLANKS);
	}
	*end = '\0';
	trim_end(line, BLANKS);
	return remark;
}

/* A colon may follow a key, but is also in addresses and before ports. */
static bool is_setting(const char *text)
{
	const size_t length = strcspn(text, BLANKS ":");
	const char *colon = text + length + strspn(text + length, BLANKS);

	return strchr(text, '=') ||
	       (*colon == ':' && (colon[1] == ' ' || config_find_key(text, length)));
}

/* An address in square brackets may continue a list. No heading starts as one does. */
static bool is_heading(const char *text)
{
	return *text == '[' && text[1 + strspn(text + 1, "0123456789abcdefABCDEF")] != ':';
}

static bool has_long_word(const char *text)
{
	for (size_t length; *text; text += MAX(length, 1)) {
		length = strcspn(text, BLANKS ",=");
		if (length > MAX_WORD)
			return true;
	}
	return false;
}

static enum line_kind classify(const char *text, bool may_continue)
{
	if (is_heading(text) || (*text == '[' && !may_continue))
		return HEADING;
	if (has_long_word(text))
		return HAS_LONG_WORD;
	if (may_continue && !is_setting(text))
		return CONTINUATION;
	return *text != '[' && strpbrk(text, "=:") ? SETTING : NONSENSE;
}

/* The lines point into `text`, and end with an END_OF_FILE. For free(), or NULL. */
static struct line *split_lines(char *text)
{
	/* Each line but the last takes two bytes or more. */
	struct line *lines = calloc(strlen(text) / 2 + 2, sizeof(*lines)), *line = lines;

	for (unsigned int number = 1; lines && *text; number++) {
		const bool follows_value = line > lines && line[-1].kind != HEADING;
		char *start = text, *end = text + strcspn(text, "\r\n");

		text = end + (*end != '\0') + (end[0] == '\r' && end[1] == '\n');
		*end = '\0';
		line->remark = cut_comment(start);
		line->text = start + strspn(start, BLANKS);
		if (!*line->text)
			continue;
		line->number = number;
		line->kind = classify(line->text, follows_value && line->text > start);
		line++;
	}
	return lines;
}

static int find_kind(const char *word, enum section_kind *kind, struct reason *reason)
{
	struct suggestion suggestion = { .typed = word };

	for (*kind = SECTION_DAEMON; *kind < ARRAY_SIZE(kinds); (*kind)++) {
		if (strcasecmp(word, kinds[*kind].word) == 0)
			return 0;
		suggestion_offer(&suggestion, kinds[*kind].word);
	}
	return explain(reason, EINVAL, "\"%s\" is not a kind of section; %s", word,
		       suggestion_text(&suggestion));
}

static int open_named(struct config *config, const char *name, struct section *section,
		      struct reason *reason)
{
	if (!text_is_name(name, strlen(name)))
		return explain(
			reason, EINVAL,
			"\"%s\" is not a name; write %s, with a letter or digit and then up to %d more, or \"_\", \"-\" and \".\"",
			name, kinds[section->kind].heading, CONFIG_NAME_SIZE - 2);

	if (section->kind == SECTION_TENANT) {
		section->object = config_tenant(config, name);
		if (!section->object && config->n_tenants == CONFIG_MAX_TENANTS)
			return explain(reason, E2BIG, "there are more than %d tenants; remove some",
				       CONFIG_MAX_TENANTS);
		return section->object ? 0 : explain_no_memory(reason);
	}
	section->object = config_device(config, name);
	if (!section->object)
		return explain(reason, E2BIG, "there are more than %d devices; remove some",
			       CONFIG_MAX_DEVICES);
	return 0;
}

/* `heading` is as typed, "[tenant training]", and is written over. */
static int open_section(struct config *config, char *heading, struct section *section,
			struct reason *reason)
{
	char *end = strchr(heading, ']'), *name;
	int r;

	if (heading[1] == '[' || heading[strcspn(heading, " \t.")] == '.')
		return explain(
			reason, EINVAL,
			"that heading is TOML's, and this file is INI; write [tenant NAME], [device NAME] or [daemon]");
	if (!end || end[1])
		return explain(
			reason, EINVAL,
			"a heading ends with \"]\" and has a line to itself, as in [tenant NAME]");
	*end = '\0';
	name = value_unwrap(heading + 1);
	r = find_kind(strsep(&name, " \t"), &section->kind, reason);
	if (r < 0)
		return r;

	if (section->kind != SECTION_DAEMON)
		return open_named(config, name ? value_unwrap(name) : "", section, reason);
	if (name)
		return explain(reason, EINVAL, "this section has no name; write [daemon]");
	section->object = config;
	return 0;
}

static int refuse_key(const struct section *section, const char *name, struct reason *reason)
{
	struct suggestion suggestion = { .typed = name };

	config_for_each_key(key)
		if (section->kind == SECTION_NONE || key->section == section->kind)
			suggestion_offer(&suggestion, key->name);
	return explain(reason, EINVAL, "\"%s\" is not a key; %s", name,
		       suggestion_text(&suggestion));
}

/* Refuses what follows a ";" in a value, if it may be meant as more items. */
static int check_remark(const struct config_key *key, const void *field, const char *remark,
			struct reason *reason)
{
	_cleanup_(freep) char *copy = strdup(remark);
	const int r = copy ? key->type->is_more(key->type, copy, field, reason)
			   : explain_no_memory(reason);

	if (r <= 0)
		return r;
	return explain(
		reason, EINVAL,
		"\";\" starts a comment, but \"%.80s\" reads as more of the list; write \",\" to add it, or \"#\" to leave it out",
		remark);
}

/* The setting is on the lines from `line` up to `end`. */
static int set_key(struct reader *reader, const struct line *line, const struct line *end,
		   char *value)
{
	const struct config_key *key = config_find_key(line->text, strlen(line->text));
	struct reason *reason = reader->reason;
	void *field;
	int r;

	reader->at = line;
	if (!key)
		return refuse_key(&reader->section, line->text, reason);
	if (key->section != reader->section.kind)
		return explain(reason, EINVAL, "%s is in the wrong place; put it under %s",
			       key->name, kinds[key->section].heading);

	field = (char *)reader->section.object + key->offset;
	r = key->type->parse(key->type, key->type->reads_quotes ? value : value_unwrap(value),
			     field, reason);
	for (; r == 0 && line < end; line++) {
		reader->at = line;
		if (line->remark && key->type->is_more)
			r = check_remark(key, field, line->remark, reason);
	}
	return r < 0 ? explain(reason, -r, "%s: %s", key->name, reason->text) : 0;
}

static int check_syntax(struct reader *reader, const struct line *line)
{
	reader->at = line;
	if (line->kind == HAS_LONG_WORD)
		return explain(reader->reason, EINVAL,
			       "a word is longer than %d bytes; separate names with commas",
			       MAX_WORD);
	if (line->kind == NONSENSE)
		return explain(
			reader->reason, EINVAL,
			"expected \"key = value\" or \"[section]\"; indent a line that continues a list, and start a comment with #");
	return 0;
}

/* A later file may set a key again, but the same file may not. */
static int note_setting(struct reader *reader, struct line *line)
{
	line->object = reader->section.object;
	line->previous = reader->last_setting;
	reader->last_setting = line;
	for (const struct line *other = line->previous; other; other = other->previous)
		if (other->object == line->object && strcasecmp(other->text, line->text) == 0)
			return explain(reader->reason, EINVAL,
				       "%s is already set on line %u; keep one of the two",
				       line->text, other->number);
	return 0;
}

/* Joins `start` and the lines that continue it, and moves `*next` on. For free(), or NULL. */
static char *join_value(char *start, const struct line **next)
{
	char *value = NULL;
	size_t size;
	FILE *stream = open_memstream(&value, &size);
	bool failed;

	if (!stream)
		return NULL;
	fputs(start, stream);
	for (; (*next)->kind == CONTINUATION; (*next)++)
		fprintf(stream, " %s", trim((*next)->text));
	failed = ferror(stream);
	if (fclose(stream) == 0 && !failed)
		return value;
	free(value);
	return NULL;
}

static int read_setting(struct reader *reader, struct line *line)
{
	const struct line *next = line + 1;
	char *rest = line->text;
	_cleanup_(freep) char *value = NULL;
	int r;

	line->text = trim(strsep(&rest, "=:"));
	value = join_value(trim(rest), &next);
	if (!value)
		return explain_no_memory(reader->reason);
	r = note_setting(reader, line);
	/* The next line may be meant as more of this value, and would be the real mistake then. */
	if (r == 0)
		r = check_syntax(reader, next);
	return r < 0 ? r : set_key(reader, line, next, trim(value));
}

int config_file_read(struct config *config, const char *path, struct reason *reason)
{
	struct reader reader = { .reason = reason };
	_cleanup_(freep) struct line *lines = NULL;
	_cleanup_(freep) char *text = NULL;
	enum format format;
	int r = load_text(path, &text, reason);

	if (!text)
		return r;
	blank_invisibles(text);
	format = format_guess(text);
	lines = split_lines(text);
	if (!lines)
		return explain_no_memory(reason);

	for (struct line *line = lines; r == 0 && line->kind != END_OF_FILE; line++) {
		r = check_syntax(&reader, line);
		if (line->kind == HEADING)
			r = open_section(config, line->text, &reader.section, reason);
		else if (line->kind == SETTING)
			r = read_setting(&reader, line);
	}
	if (r == 0)
		return 0;
	if (format != FORMAT_INI && format != FORMAT_UNKNOWN)
		return explain(
			reason, EINVAL,
			"%s:%u: the file looks like %s; write INI, with headings such as [tenant NAME] and lines of \"key = value\" under them",
			path, reader.at->number, format_name(format));
	return explain(reason, -r, "%s:%u: %s", path, reader.at->number, reason->text);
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

static int check_habits(const struct config *config, struct reason *reason)
{
	for (size_t i = 0; i < config->n_devices; i++)
		if (config->devices[i].habits && !config->devices[i].soft)
			return explain(
				reason, EINVAL,
				"[device %s] has habits, which only a soft device takes; add \"soft = full\", or remove them",
				config->devices[i].name);
	return 0;
}

int config_load(const struct config_source *source, struct config **out, struct reason *reason)
{
	_cleanup_(config_freep) struct config *config = config_new();
	int r;

	if (!config)
		return explain_no_memory(reason);
	r = config_file_read(config, source->path, reason);
	if (r == 0 || (r == -ENOENT && source->may_be_missing))
		r = read_drop_ins(config, source->path, reason);
	if (r == 0 && list_is_empty(&config->tenants))
		r = add_default_tenant(config, reason);
	if (r == 0 && source->add_soft_device)
		r = add_soft_device(config, reason);
	if (r == 0)
		r = check_habits(config, reason);
	if (r < 0)
		return r;

	*out = TAKE_PTR(config);
	return 0;
}
