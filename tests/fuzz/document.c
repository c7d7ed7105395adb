/* SPDX-License-Identifier: MIT */
/*
 * Fuzzes provision documents. What is accepted must have a name that stays in its directory, and a
 * canonical form that parses to the same document, in any order of its keys.
 */
#include "daemon/supervisor/document/document.h"

#include <errno.h>
#include <json.h>

#include "tests/fuzz/meaning.h"
#include "tests/harness/scratch.h"

DEFINE_CLEANUP(struct json_object *, json_object_put)
DEFINE_CLEANUP(struct tenant_config *, tenant_config_free)

static struct tenant_config *parent;

void fuzz_start(void)
{
	static const char text[] = "{\"name\": \"parent\", \"devices\": \"rxe0\", \"cpus\": 1,"
				   "\"peers\": \"fd00::/8\", \"limits\": {\"max_qps\": 9}}";
	_cleanup_(document_freep) struct document *document = NULL;
	struct reason reason;

	REQUIRE(document_parse(text, strlen(text), &document, &reason) == 0, "%s", reason.text);
	parent = document_resolve(document, NULL);
}

static void require_same(const struct document *document, const char *text)
{
	static const struct config config;
	_cleanup_(tenant_config_freep) struct tenant_config *ours = NULL, *theirs = NULL;
	_cleanup_(document_freep) struct document *copy = NULL;
	struct reason reason;

	REQUIRE(document_parse(text, strlen(text), &copy, &reason) == 0, "%s is refused: %s", text,
		reason.text);
	REQUIRE(strcmp(copy->text, document->text) == 0, "%s parses to %s", text, copy->text);
	REQUIRE(strcmp(copy->tenant, document->tenant) == 0 && copy->ttl == document->ttl &&
			copy->has_user == document->has_user && copy->user == document->user &&
			document_compare_objects(document, copy) < 0,
		"%s is not what the document said", text);

	ours = document_resolve(document, parent);
	theirs = document_resolve(copy, parent);
	require_same_meaning(&config, ours, theirs);
}

/* The result is for json_object_put(). */
static struct json_object *reverse_keys(const char *text)
{
	_cleanup_(json_object_putp) struct json_object *tree = json_tokener_parse(text);
	struct json_object *reversed = json_object_new_object();

	REQUIRE(json_object_is_type(tree, json_type_object), "%s is not a JSON object", text);
	for (struct lh_entry *entry = json_object_get_object(tree)->tail; entry;
	     entry = entry->prev)
		json_object_object_add(reversed, lh_entry_k(entry),
				       json_object_get(lh_entry_v(entry)));
	return reversed;
}

static void check_accepted(const struct document *document)
{
	_cleanup_(json_object_putp) struct json_object *reversed = reverse_keys(document->text);
	const int plainly = JSON_C_TO_STRING_PLAIN | JSON_C_TO_STRING_NOSLASHESCAPE;

	REQUIRE(*document->name && *document->name != '.' && !strchr(document->name, '/'),
		"\"%s\" was taken for a name", document->name);
	for (const char *c = document->text; *c; c++)
		REQUIRE(*c >= ' ' && *c <= '~', "%s is not a line of ASCII", document->text);
	require_same(document, document->text);
	require_same(document, json_object_to_json_string_ext(reversed, plainly));
}

void fuzz_one(const uint8_t *data, size_t size)
{
	_cleanup_(document_freep) struct document *document = NULL;
	struct reason reason = {};
	const int r = document_parse(data, size, &document, &reason);

	if (r == 0)
		check_accepted(document);
	else
		REQUIRE((r == -EINVAL || r == -E2BIG || r == -EWOULDBLOCK) && *reason.text &&
				!document,
			"a bad refusal, %d: %s", r, reason.text);
}

/* The documents of the parser's own tests. */
void fuzz_seeds(seed_fn *take)
{
	_cleanup_(freep) char *cases = read_text_file(DOCUMENT_CASES);
	char *rest = cases;

	REQUIRE(cases, "cannot read %s: %m", DOCUMENT_CASES);
	for (unsigned int number = 1; rest; number++) {
		_cleanup_(freep) char *name = format_string("line-%u", number);
		const char *line = strsep(&rest, "\n"), *tab = strchr(line, '\t');

		if (tab && *line != '#')
			take(name, tab + 1, strcspn(tab + 1, "\t"));
	}
}
