/* SPDX-License-Identifier: MIT */
/* The configuration: as people type it, its errors, and whom it admits. */
#include <errno.h>
#include <grp.h>
#include <pwd.h>
#include <sys/stat.h>

#include "daemon/supervisor/config/file.h"
#include "tests/harness/scratch.h"
#include "tests/harness/tap.h"
#include "tests/harness/text.h"

static char *directory;
static struct config_source source;
static struct config *config;
static struct reason reason;

/* The host's name service. The look-up of `failing.name` gives `failing.error`. */
static struct {
	const char *name;
	int error;
} failing = { "" };

static int look_up(const char *name, size_t size, id_t *id)
{
	static const struct {
		const char *name;
		id_t id;
		size_t size;
	} known[] = {
		{ "root", 0 },	  { "ann", 2001 },	   { "domain", 512 },
		{ "users", 100 }, { "domain users", 513 }, { "crowd", 514, 3 * MIB },
	};

	*id = (id_t)-1;
	if (strcmp(name, failing.name) == 0)
		return failing.error;
	for (size_t i = 0; i < ARRAY_SIZE(known); i++) {
		if (strcmp(name, known[i].name) != 0)
			continue;
		if (size < known[i].size)
			return ERANGE;
		*id = known[i].id;
	}
	return 0;
}

int getpwnam_r(const char *name, struct passwd *user, _unused_ char *buffer, size_t size,
	       struct passwd **found)
{
	const int error = look_up(name, size, &user->pw_uid);

	*found = user->pw_uid == (id_t)-1 ? NULL : user;
	return error;
}

int getgrnam_r(const char *name, struct group *group, _unused_ char *buffer, size_t size,
	       struct group **found)
{
	const int error = look_up(name, size, &group->gr_gid);

	*found = group->gr_gid == (id_t)-1 ? NULL : group;
	return error;
}

static void enter_scratch(void)
{
	directory = scratch_create("config");
	ck_assert_int_eq(chdir(directory), 0);
	source = (struct config_source){ .path = "./verbsd.conf" };
}

static void unload(void)
{
	if (config)
		config_free(TAKE_PTR(config));
}

static void leave_scratch(void)
{
	unload();
	ck_assert_int_eq(chdir("/"), 0);
	scratch_remove(directory);
	free(directory);
}

static int load(const char *text)
{
	unload();
	if (text)
		write_text_file(source.path, text);
	return config_load(&source, &config, &reason);
}

static void must_load(const char *text)
{
	ck_assert_msg(load(text) == 0, "%s", reason.text);
}

/* For free(). */
static char *printed(void)
{
	char *text;
	size_t size;
	FILE *stream = open_memstream(&text, &size);

	config_print(config, stream);
	fclose(stream);
	return text;
}

static const char *tenant_of(uid_t uid, gid_t group, gid_t other_group)
{
	const struct identity peer = {
		.uid = uid,
		.groups = (gid_t[]){ group, other_group },
		.n_groups = 2,
	};
	const struct tenant_config *tenant = config_match(config, &peer);

	return tenant ? tenant->name : "(none)";
}

static const char *const spellings[] = {
	"[daemon]\npoll = busy\n[tenant ml]\nusers = 7, root\nmax_pinned = 16 GiB\n",
	"\ufeff[daemon]\r\npoll = busy\r\n[tenant ml]\r\nusers = 7, root\r\nmax_pinned = 16G",
	"[daemon]\rpoll = busy\r[tenant ml]\rusers = 7, root\rmax_pinned = 16gib\r",
	"[DAEMON]\nPoll = BUSY\n[Tenant ml]\nUSERS = 7, Root\n[TENANT ML]\nMax_Pinned = 16 GIB\n",
	"\t[ daemon ]\n\tpoll\t=\tbusy\t\n[tenant\tml]\n  users=7 root\n    max_pinned: 16g\n",
	"# a\n[daemon]; b\npoll = busy # c\n[tenant ml] #\nusers = 7,root ; 8 has left\nmax_pinned = 16G\t;\n",
	"[daemon]\npoll = 'busy'\n[tenant \"ml\"]\nusers = \"7\", \"root\"\nmax_pinned = \"16 G\"\n",
	"[daemon]\npoll = busy\n[tenant ml]\nusers =\n  7, # x\n\n\troot, 7,\nmax_pinned = 16\u00a0G\n",
};

START_TEST(spellings_mean_the_same)
{
	struct tenant_config *tenant;

	must_load(spellings[_i]);
	tenant = container_of(config->tenants.next, struct tenant_config, in_config);
	ck_assert_ptr_eq(config->tenants.next, config->tenants.prev);
	ck_assert_int_eq(config->poll, VB__LINK__POLL_MODE__BUSY);
	ck_assert_str_eq(tenant->name, "ml");
	ck_assert_uint_eq(tenant->users.count, 2);
	ck_assert_uint_eq(tenant->users.ids[0], 7);
	ck_assert_uint_eq(tenant->users.ids[1], 0);
	ck_assert_uint_eq(tenant->limits.of[VB__RESOURCE__PINNED], 16 * GIB);
	ck_assert_uint_eq(tenant->limits.of[VB__RESOURCE__QPS], 16384);
}
END_TEST

static const struct {
	const char *text, *reason;
} mistakes[] = {
	{ "[tenant a]\n\nmax_qp = 1\n", ":3: \"max_qp\" is not a key; did you mean \"max_qps\"?" },
	{ "[tenant a]\r\nmax-pinned = 1\r\n\r\n", ":2: \"max-pinned\" is not a key; did you mean" },
	{ "[device a]\ncolour = red\n", ":2: \"colour\" is not a key; write one of odp, soft" },
	{ "[daemon]\nodp = off\n", ":2: odp is in the wrong place; put it under [device NAME]" },
	{ "poll = busy\n", ":1: poll is in the wrong place; put it under [daemon]" },
	{ "\n[tennant a]\n", ":2: \"tennant\" is not a kind of section; did you mean \"tenant\"?" },
	{ "[tenant]\n", ":1: \"\" is not a name" },
	{ "[tenant a/b]\n", ":1: \"a/b\" is not a name" },
	{ "[daemon a]\n", ":1: this section has no name" },
	{ "[tenant a\n", ":1: a heading ends with" },
	{ "[tenant a] users = 1\n", ":1: a heading ends with" },
	{ "[daemon]\npoll busy\n", ":2: expected \"key = value\"" },
	{ "[tenant a]\nusers = 1,\n2", ":3: expected \"key = value\"" },
	{ "[tenant a]\nusers = 1\n[tenant b]\n  2\n", ":4: expected \"key = value\"" },
	{ "[daemon]\npoll = bussy\n",
	  ":2: poll: \"bussy\" is not a choice; did you mean \"busy\"?" },
	{ "[daemon]\nworker_timeout = 999ms\n", ":2: worker_timeout: cannot take \"999ms\" as a" },
	{ "[daemon]\nworker_timeout = 0\n", ":2: worker_timeout: cannot take \"0\" as a" },
	{ "[daemon]\npoll =\n", ":2: poll: \"\" is not a choice; write one of adaptive, busy" },
	{ "[tenant a]\nmax_qps = 1\nMAX_QPS = 2\n", ":3: MAX_QPS is already set on line 2" },
	{ "[tenant a]\nmax_qps = 1\n  2\n", ":2: max_qps: cannot take \"1 2\" as a count" },
	{ "[tenant a]\n  devices = rxe0\n  peers 192.0.2.7\n",
	  ":2: devices: cannot take \"peers\"; that is a key" },
	{ "[tenant a]\nmax_qps = 4k\n", ":2: max_qps: cannot take \"4k\" as a count" },
	{ "[tenant a]\nmax_qps = -1\n", ":2: max_qps: cannot take \"-1\" as a count" },
	{ "[tenant a]\nmax_qps = 9007199254740993\n", "write at most 9007199254740992" },
	{ "[tenant a]\nmax_odp = 16 GB\n", ":2: max_odp: cannot take \"16 GB\" as a size" },
	{ "[tenant a]\nusers = 1, no-such-user\n", ":2: users: there is no user \"no-such-user\"" },
	{ "[tenant a]\nusers = 1,000\n", ":2: users: \"000\" starts with 0" },
	{ "[tenant a]\nusers = 4294967296\n", ":2: users: there is no user \"4294967296\"" },
	{ "[tenant a]\ngroups = 1;2\n", ":2: groups: there is no group \"1;2\"" },
	{ "[tenant a]\nusers = 2010-2001\n", ":2: users: 2010-2001 ends before it starts" },
	{ "[tenant a]\nusers = 1,000-2,000\n", ":2: users: \"000-2\" starts with 0" },
	{ "[tenant a]\nusers = 1-4294967295\n", "write ids from 0 to 4294967294" },
	{ "[tenant a]\nusers = 2001 - 2010\n", "ranges such as 2001-2010" },
	{ "[tenant a]\nusers = all\n", "* for everyone" },
	{ "[tenant a]\nusers = @domain\n", "a group goes in groups" },
	{ "[tenant a]\ngroups = \"domain admins\"\n", "there is no group \"domain admins\"" },
	{ "[tenant a]\ngroups = \"domain users\n", "has no closing quote" },
	{ "[tenant a]\nusers = 1,\n 2 ; ann\n 3\n",
	  ":3: users: \";\" starts a comment, but \"ann\"" },
	{ "[tenant a]\nusers = 1 ; 5-9 # students\n", ":2: users: \";\" starts a comment" },
	{ "[tenant a]\nuid = 1\n", "did you mean \"users\"?" },
	{ "[tenant a]\nqps = 1\n", "did you mean \"max_qps\"?" },
	{ "[tenant a]\nmax_memlock = 1\n", "did you mean \"max_pinned\"?" },
	{ "# Ours\ntenants:\n  a:\n    users: [1]\n", ":2: the file looks like YAML" },
	{ "---\ndaemon:\n  poll: busy\n", ":1: the file looks like YAML" },
	{ "{\n  \"name\": \"a\"\n}\n", ":1: the file looks like JSON" },
	{ "<verbsd/>\n", ":1: the file looks like XML" },
	{ "[daemon]\n[tenant.a]\n", ":2: that heading is TOML's" },
	{ "[[tenant]]\nname = \"a\"\n", ":1: that heading is TOML's" },
};

START_TEST(a_mistake_is_named_with_its_line)
{
	ck_assert_int_eq(load(mistakes[_i].text), -EINVAL);
	assert_contains(reason.text, "./verbsd.conf:");
	assert_contains(reason.text, mistakes[_i].reason);
}
END_TEST

/* A file of `head`, then `count` times `before`, a number and `after`, then `tail`. */
static int load_repeated(const char *head, const char *before, int count, const char *after,
			 const char *tail)
{
	FILE *file = fopen(source.path, "we");

	fputs(head, file);
	for (int i = 0; i < count; i++)
		fprintf(file, "%s%d%s", before, 1000 + i, after);
	fputs(tail, file);
	fclose(file);
	return load(NULL);
}

START_TEST(a_list_may_be_long)
{
	ck_assert_int_eq(load_repeated("[tenant a]\nusers = ", "", 3000, ",", "\n"), 0);
	ck_assert_uint_eq(config_tenant(config, "a")->users.count, 3000);
	for (uid_t uid = 1000; uid < 4000; uid++)
		ck_assert_str_eq(tenant_of(uid, 0, 0), "a");

	ck_assert_int_lt(load_repeated("[tenant a]\nusers = ", "", 3000, " ", "\nx = 1\n"), 0);
	assert_contains(reason.text, ":3: ");
	ck_assert_int_eq(load_repeated("[daemon] # ", "", 3000, " ", "\n"), 0);
}
END_TEST

START_TEST(devices_have_a_limit)
{
	ck_assert_int_eq(load_repeated("", "[device d", CONFIG_MAX_DEVICES, "]\n", ""), 0);
	ck_assert_int_eq(load_repeated("", "[device d", CONFIG_MAX_DEVICES + 1, "]\n", ""), -E2BIG);
}
END_TEST

START_TEST(a_name_has_a_limit)
{
	_cleanup_(freep) char *longest = format_string("[tenant %063d]", 1);
	_cleanup_(freep) char *longer = format_string("[tenant %064d]", 1);

	ck_assert_int_eq(load(longest), 0);
	ck_assert_int_eq(load(longer), -EINVAL);
}
END_TEST

START_TEST(a_word_has_a_limit)
{
	_cleanup_(freep) char *longest = format_string("[tenant a]\nmax_qps = %0196d", 1);
	_cleanup_(freep) char *longer = format_string("[tenant a]\nmax_qps = %0197d", 1);

	ck_assert_int_eq(load(longest), 0);
	ck_assert_int_eq(load(longer), -EINVAL);
	assert_contains(reason.text, ":2: a word is longer than 196 bytes");
}
END_TEST

START_TEST(a_file_is_text_of_a_limited_size)
{
	_cleanup_(freep) char *largest = format_string("%*s", (int)CONFIG_FILE_MAX_BYTES, "");
	_cleanup_(freep) char *larger = format_string("%s ", largest);

	ck_assert_int_eq(load(largest), 0);
	ck_assert_int_eq(load(larger), -EFBIG);
	ck_assert_int_eq(truncate(source.path, 0), 0);
	ck_assert_int_eq(truncate(source.path, 2), 0);
	ck_assert_int_eq(load(NULL), -EINVAL);
	assert_contains(reason.text, "save it as UTF-8");
}
END_TEST

START_TEST(only_the_default_file_may_be_missing)
{
	ck_assert_int_eq(load(NULL), -ENOENT);
	assert_contains(reason.text, "cannot read ./verbsd.conf");

	source.may_be_missing = true;
	must_load(NULL);
	ck_assert_str_eq(tenant_of(0, 1, 1), "default");
	ck_assert_str_eq(tenant_of(geteuid(), 1, 1), "default");
	ck_assert_str_eq(tenant_of(geteuid() + 1, 0, getegid()), "(none)");

	ck_assert_int_eq(mkdir(source.path, 0700), 0);
	ck_assert_int_eq(load(NULL), -EISDIR);
}
END_TEST

START_TEST(a_user_beats_a_group_and_then_order_decides)
{
	must_load("[tenant a]\ngroups = 10\n[tenant b]\ngroups = 20, 10\nusers = 1\n"
		  "[tenant c]\nusers = 1, 2\n");
	ck_assert_str_eq(tenant_of(1, 10, 10), "b");
	ck_assert_str_eq(tenant_of(2, 10, 20), "c");
	ck_assert_str_eq(tenant_of(3, 20, 10), "a");
	ck_assert_str_eq(tenant_of(3, 30, 20), "b");
	ck_assert_str_eq(tenant_of(0, 0, 0), "(none)");
}
END_TEST

START_TEST(a_range_has_both_ends_and_any_size)
{
	must_load("[tenant a]\nusers = 2001-2010, 100000-4294967294\n[tenant b]\ngroups = 5-6\n");
	ck_assert_str_eq(tenant_of(2000, 4, 7), "(none)");
	ck_assert_str_eq(tenant_of(2001, 5, 5), "a");
	ck_assert_str_eq(tenant_of(2010, 0, 0), "a");
	ck_assert_str_eq(tenant_of(2011, 0, 6), "b");
	ck_assert_str_eq(tenant_of(MAX_ID, 0, 0), "a");
}
END_TEST

START_TEST(a_star_takes_whom_nobody_names)
{
	must_load("[tenant rest]\nusers = *\n[tenant a]\nusers = 1\n[tenant b]\ngroups = 10\n");
	ck_assert_str_eq(tenant_of(0, 0, 0), "rest");
	ck_assert_str_eq(tenant_of(MAX_ID, 0, 0), "rest");
	ck_assert_str_eq(tenant_of(1, 0, 0), "a");
	ck_assert_str_eq(tenant_of(2, 0, 10), "b");
}
END_TEST

static const struct {
	const char *typed, *meant;
} members[] = {
	{ "groups = \"domain users\"", "groups = 513\n" },
	{ "groups = 7 'Domain Users', domain", "groups = 7, 513, 512\n" },
	{ "groups = \"domain users, users\"", "groups = 513, 100\n" },
	{ "groups = domain users", "groups = 512, 100\n" },
	{ "groups = crowd", "groups = 514\n" },
	{ "groups = *", "groups = *\n" },
	{ "users = \"1 2, 5-9\"", "users = 1, 2, 5-9\n" },
	{ "users = [\"ann\", 7]", "users = 2001, 7\n" },
	{ "users = 2001 ; ann", "users = 2001\n" },
	{ "users = 7 ; ann and her team", "users = 7\n" },
	{ "users = 7,\n  ; 8\n  9 # 10", "users = 7, 9\n" },
};

START_TEST(members_are_those_that_were_meant)
{
	_cleanup_(freep) char *file = format_string("[tenant a]\n%s\n", members[_i].typed);
	_cleanup_(freep) char *text = NULL;

	must_load(file);
	text = printed();
	assert_contains(text, members[_i].meant);
}
END_TEST

static const struct {
	const char *line, *name;
	int error;
} outages[] = {
	{ "users = ann", "ann", EIO },
	{ "groups = users", "users", ENOENT },
	/* The name in lower case may be somebody else's. */
	{ "users = Ann", "Ann", EAGAIN },
	{ "users = Ann", "ann", ETIMEDOUT },
};

START_TEST(a_failed_look_up_says_so)
{
	_cleanup_(freep) char *file = format_string("[tenant a]\n%s\n", outages[_i].line);
	int r;

	failing.name = outages[_i].name;
	failing.error = outages[_i].error;
	r = load(file);
	failing.name = "";
	ck_assert_int_eq(r, -EIO);
	assert_contains(reason.text, "the look-up of the ");
	assert_contains(reason.text, strerror(outages[_i].error));
}
END_TEST

START_TEST(numbers_need_no_name_service)
{
	int r;

	failing.name = "students";
	failing.error = EIO;
	r = load("[tenant a]\nusers = 7-9 ; students\n");
	failing.name = "";
	ck_assert_int_eq(r, 0);
}
END_TEST

START_TEST(sizes_follow_the_hosts_memory)
{
	const uint64_t page = (uint64_t)getpagesize(), pages = (uint64_t)sysconf(_SC_PHYS_PAGES);
	const uint64_t *given;

	must_load("[tenant a]\nmax_pinned = 50%\nmax_memory = 100 %\nmax_odp = 12.5%\n");
	given = config_tenant(config, "a")->limits.of;
	ck_assert_uint_eq(given[VB__RESOURCE__PINNED], pages / 2 * page);
	ck_assert_uint_eq(given[VB__RESOURCE__MEMORY], pages * page);
	ck_assert_uint_eq(given[VB__RESOURCE__ODP], pages / 8 * page);
}
END_TEST

START_TEST(later_files_replace_keys)
{
	ck_assert_int_eq(mkdir("conf.d", 0700), 0);
	write_text_file("conf.d/20-late.conf", "[tenant a]\nmax_qps = 3\n");
	write_text_file("conf.d/10-early.conf", "[tenant a]\nmax_qps = 2\nusers = 2\n");
	write_text_file("conf.d/30.conf.dpkg-old", "nonsense");
	write_text_file("conf.d/.#editor.conf", "nonsense");
	must_load("[tenant a]\nusers = 1\nmax_qps = 1\nmax_cqs = 1\n");
	ck_assert_uint_eq(config_tenant(config, "a")->limits.of[VB__RESOURCE__QPS], 3);
	ck_assert_uint_eq(config_tenant(config, "a")->limits.of[VB__RESOURCE__CQS], 1);
	ck_assert_str_eq(tenant_of(1, 0, 0), "(none)");
	ck_assert_str_eq(tenant_of(2, 0, 0), "a");

	write_text_file("conf.d/15.conf", "\nnonsense");
	ck_assert_int_eq(load(NULL), -EINVAL);
	assert_contains(reason.text, "./conf.d/15.conf:2: ");
}
END_TEST

START_TEST(the_soft_flag_keeps_a_profile)
{
	must_load("[device soft0]\nodp = off\n");
	ck_assert(!config_has_soft_device(config));

	source.add_soft_device = true;
	must_load(NULL);
	ck_assert_int_eq(config->devices[0].soft, VB__LINK__SOFT_PROFILE__FULL);
	ck_assert_int_eq(config->devices[0].odp, VB__LINK__ODP_MODE__OFF);
	must_load("[device soft0]\nsoft = bare\n");
	ck_assert_uint_eq(config->n_devices, 1);
	ck_assert_int_eq(config->devices[0].soft, VB__LINK__SOFT_PROFILE__BARE);
}
END_TEST

START_TEST(only_a_soft_device_has_habits)
{
	must_load("[device a]\nhabits = No_Channel,silent_flush\nsoft = bare\n");
	ck_assert_uint_eq(config->devices[0].habits,
			  VB__LINK__HABIT__NO_CHANNEL | VB__LINK__HABIT__SILENT_FLUSH);
	must_load("[device a]\nhabits = none\n");
	ck_assert_uint_eq(config->devices[0].habits, 0);
	ck_assert_int_eq(load("[device a]\nhabits = no_channel\n"), -EINVAL);
	assert_contains(reason.text, "only a soft device");
	ck_assert_int_eq(load("[device a]\nsoft = full\nhabits = no_chanel\n"), -EINVAL);
	assert_contains(reason.text, "no_channel");
}
END_TEST

START_TEST(what_is_printed_reads_back)
{
	_cleanup_(freep) char *once = NULL;
	_cleanup_(freep) char *twice = NULL;

	must_load("[device roceP4p1]\nodp = native\n[tenant a]\ngroups = 3 4\nmax_odp = 1.5g\n");
	once = printed();
	assert_contains(once, "[device roceP4p1]\nodp = native\n\n[tenant a]\ngroups = 3, 4\n");
	assert_contains(once, "max_odp = 1536 MiB\n");
	must_load(once);
	twice = printed();
	ck_assert_str_eq(once, twice);
}
END_TEST

int main(void)
{
	Suite *suite = suite_create("config");
	TCase *tests = tcase_create("config");

	tcase_add_checked_fixture(tests, enter_scratch, leave_scratch);
	tcase_set_timeout(tests, 60);
	tcase_add_loop_test(tests, spellings_mean_the_same, 0, ARRAY_SIZE(spellings));
	tcase_add_loop_test(tests, a_mistake_is_named_with_its_line, 0, ARRAY_SIZE(mistakes));
	tcase_add_test(tests, a_list_may_be_long);
	tcase_add_test(tests, devices_have_a_limit);
	tcase_add_test(tests, a_name_has_a_limit);
	tcase_add_test(tests, a_word_has_a_limit);
	tcase_add_test(tests, a_file_is_text_of_a_limited_size);
	tcase_add_test(tests, only_the_default_file_may_be_missing);
	tcase_add_test(tests, a_user_beats_a_group_and_then_order_decides);
	tcase_add_test(tests, a_range_has_both_ends_and_any_size);
	tcase_add_test(tests, a_star_takes_whom_nobody_names);
	tcase_add_loop_test(tests, members_are_those_that_were_meant, 0, ARRAY_SIZE(members));
	tcase_add_loop_test(tests, a_failed_look_up_says_so, 0, ARRAY_SIZE(outages));
	tcase_add_test(tests, numbers_need_no_name_service);
	tcase_add_test(tests, sizes_follow_the_hosts_memory);
	tcase_add_test(tests, later_files_replace_keys);
	tcase_add_test(tests, the_soft_flag_keeps_a_profile);
	tcase_add_test(tests, only_a_soft_device_has_habits);
	tcase_add_test(tests, what_is_printed_reads_back);
	suite_add_tcase(suite, tests);
	return tap_run(suite);
}
