/* SPDX-License-Identifier: MIT */
/* What an operator sees of tenants and sessions, and revoking them. */
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "tests/harness/puppets.h"

DAEMON_CASE("oversight");

TEST(traffic_outlives_its_session_and_never_goes_down)
{
	const struct vb_traffic *traffic;
	struct puppet first, second;

	start_daemon_with_puppets(NULL);
	first = puppet_connect();
	second = puppet_connect();
	first.traffic->sent_bytes = 100;
	second.traffic->sent_bytes = 20;
	ck_assert_uint_eq(list_sessions(2)[1]->traffic->sent_bytes, 20);
	second.traffic->sent_bytes = 0;
	second.traffic->sent_messages = 3;
	first.traffic->received_messages = 4;
	first.traffic->received_bytes = second.traffic->received_bytes = UINT64_MAX;
	puppet_leave(&second);

	traffic = list_tenants(1)[0]->traffic;
	ck_assert_uint_eq(traffic->sent_bytes, 120);
	ck_assert_uint_eq(traffic->sent_messages, 3);
	ck_assert_uint_eq(traffic->received_messages, 4);
	ck_assert_uint_eq(traffic->received_bytes, UINT64_MAX);
	puppet_leave(&first);
}

TEST(a_worker_cannot_take_its_pages_away)
{
	struct puppet puppet;

	start_daemon_with_puppets(NULL);
	puppet = puppet_connect();
	for (size_t i = 1; i < puppet.start.n_fds; i++)
		ck_assert(ftruncate(puppet.start.fds[i], 0) < 0 && errno == EPERM);
	puppet_leave(&puppet);
}

TEST(a_user_is_matched_to_a_tenant)
{
	static const gid_t groups[8193] = { 5, 20 };
	struct vb_tenant_info *tenant;

	start_daemon_with_puppets("[tenant a]\nusers = 7\n[tenant b]\ngroups = 20, 21\n"
				  "devices = rxe0, mlx5_0:2\nmax_bandwidth = 1 MiB/s\n");
	ck_assert_int_eq(vb_admin_match_tenant(the_admin(), 8, groups, 1, &tenant), -ENOENT);
	assert_contains(vb_last_error(), "uid 8 is in no tenant");
	ck_assert_int_eq(vb_admin_match_tenant(the_admin(), 8, groups, 8193, &tenant), -E2BIG);

	succeed(vb_admin_match_tenant(the_admin(), 8, groups, 8192, &tenant));
	ck_assert_str_eq(tenant->name, "b");
	ck_assert(tenant->n_users == 0 && tenant->n_groups == 2 && tenant->groups[1] == 21);
	ck_assert_uint_eq(vb_rate_limit(tenant->rates, VB_RATE_BANDWIDTH), MIB);
	ck_assert_str_eq(tenant->settings[0]->key, "devices");
	ck_assert_str_eq(tenant->settings[0]->values[1], "mlx5_0:2");
	ck_assert_ptr_null(tenant->settings[0]->values[2]);
	ck_assert_str_eq(tenant->settings[1]->values[0], "all");
	vb_admin_free_tenant(tenant);
}

static void write_list(FILE *stream, const char *key, const char *before, int first, int count,
		       const char *after)
{
	fprintf(stream, "%s =", key);
	for (int i = first; i < first + count; i++)
		fprintf(stream, " %s%d%s", before, i, after);
	fputc('\n', stream);
}

static void write_largest_tenant(FILE *stream, int number)
{
	static const char prefix[] = "ffff:ffff:ffff:ffff:ffff:ffff:";
	_cleanup_(freep) char *name = format_string("d%059d", 0);

	fprintf(stream, "[tenant %063d]\n", number);
	write_list(stream, "users", "", 2000000000, 4095, "");
	fprintf(stream, "  %u\n", geteuid());
	write_list(stream, "groups", "", 2000000000, 1024, "");
	write_list(stream, "devices", name, 100, 64, ":255");
	write_list(stream, "gid", prefix, 1000, 64, ":fffe/127");
	write_list(stream, "cpus", "", 0, 64, "-1023");
	write_list(stream, "peers", prefix, 1000, 256, ":fffe/127");
	write_list(stream, "pkeys", "0x", 7000, 64, "");
	write_list(stream, "service_levels", "", 0, 16, "-15");
	write_list(stream, "traffic_classes", "", 0, 64, "-255");
	write_list(stream, "ports", "", 20000, 64, "-65535");
	write_list(stream, "lids", "", 20000, 64, "-65535");
}

TEST(the_largest_tenants_fit_their_frames)
{
	_cleanup_(freep) char *config = NULL;
	const Vb__Link__Policy *policy;
	struct puppet puppet;
	size_t size;
	FILE *stream = open_memstream(&config, &size);

	for (int i = 0; i < 256; i++)
		fprintf(stream, "[device %063d]\n", i);
	for (int i = 0; i < 3; i++)
		write_largest_tenant(stream, i);
	fclose(stream);
	start_daemon_with_puppets(config);

	ck_assert_uint_eq(list_tenants(3)[2]->n_groups, 1024);
	puppet = puppet_connect();
	policy = ((const Vb__Link__ToWorker *)puppet.start.message)->start->policy;
	ck_assert_uint_eq(policy->reach->n_peers, 256);
	ck_assert_uint_eq(policy->view->n_cpu_list, 1024);
	puppet_leave(&puppet);
}

TEST(the_daemon_describes_itself)
{
	const struct vb_daemon_info *info;
	struct rlimit limit;

	start_daemon_with_puppets(NULL);
	info = query_daemon();
	ck_assert_str_eq(info->version, PACKAGE_VERSION);
	ck_assert_int_eq(info->pid, verbsd->pid);
	ck_assert(info->uid == geteuid() && info->groups[0] == getegid());
	ck_assert_uint_eq(info->n_groups, getgroups(0, NULL) + 1);
	ck_assert_str_eq(info->config_path, verbsd->config);
	ck_assert_int_eq(getrlimit(RLIMIT_NOFILE, &limit), 0);
	ck_assert_uint_eq(info->descriptor_limit, limit.rlim_max);
}

static void send_inventory(const struct puppet *puppet, uint32_t handle, uint64_t next)
{
	Vb__Link__ToSupervisor message = VB__LINK__TO_SUPERVISOR__INIT;
	Vb__ObjectInfo object = VB__OBJECT_INFO__INIT, *objects[] = { &object };
	Vb__Inventory inventory = VB__INVENTORY__INIT;

	object.handle = handle;
	inventory.objects = objects;
	inventory.n_objects = 1;
	inventory.has_next = next != 0;
	inventory.next = next;
	message.body_case = VB__LINK__TO_SUPERVISOR__BODY_INVENTORY;
	message.inventory = &inventory;
	puppet_send(puppet, &message);
}

static void expect_describe(const struct puppet *puppet, uint64_t cursor)
{
	_cleanup_(frame_clear) struct frame frame = {};

	ck_assert_uint_eq(
		puppet_hear(puppet, VB__LINK__TO_WORKER__BODY_DESCRIBE, &frame)->describe->cursor,
		cursor);
}

/* A process lists session 1, and exits with the sum of its handles, or with 100 and the errno. */
static pid_t start_listing(void)
{
	const pid_t pid = fork();
	struct vb_object_info **list;
	struct vb_admin *admin;
	int r, sum = 0;

	if (pid != 0)
		return pid;
	if (vb_admin_connect(NULL, &admin) < 0)
		_exit(100);
	r = vb_admin_list_objects(admin, 1, &list);
	for (int i = 0; i < r; i++)
		sum += (int)list[i]->handle;
	_exit(r < 0 ? 100 - r : sum);
}

static void expect_listing(pid_t pid, int outcome)
{
	int status;

	ck_assert_int_eq(waitpid(pid, &status, 0), pid);
	ck_assert_int_eq(status, W_EXITCODE(outcome, 0));
}

TEST(a_stuck_worker_holds_up_nobody)
{
	struct puppet puppet;
	pid_t lister;

	start_daemon_with_puppets(NULL);
	puppet = greeted_puppet();
	lister = start_listing();
	expect_describe(&puppet, 0);
	list_sessions(1);
	expect_listing(lister, 100 + ETIMEDOUT);

	/* Its late answer is not taken for the next one's. */
	lister = start_listing();
	send_inventory(&puppet, 50, 0);
	expect_describe(&puppet, 0);
	send_inventory(&puppet, 1, 7);
	expect_describe(&puppet, 7);
	send_inventory(&puppet, 2, 0);
	expect_listing(lister, 3);

	lister = start_listing();
	expect_describe(&puppet, 0);
	puppet_leave(&puppet);
	expect_listing(lister, 100 + ENOENT);
}

TEST(an_inventory_must_be_asked_for)
{
	struct puppet puppet;

	start_daemon_with_puppets(NULL);
	verbsd->workers_may_die = true;
	puppet = greeted_puppet();
	send_inventory(&puppet, 1, 0);
	puppet_expect_farewell(&puppet, "unasked");
}

TEST(an_inventory_has_a_limit)
{
	Vb__ObjectInfo object = VB__OBJECT_INFO__INIT, *objects[LINK_INVENTORY_OBJECTS + 1];
	Vb__Link__ToSupervisor message = VB__LINK__TO_SUPERVISOR__INIT;
	Vb__Inventory inventory = VB__INVENTORY__INIT;
	struct puppet puppet;
	pid_t lister;

	while (inventory.n_objects < ARRAY_SIZE(objects))
		objects[inventory.n_objects++] = &object;
	inventory.objects = objects;
	message.body_case = VB__LINK__TO_SUPERVISOR__BODY_INVENTORY;
	message.inventory = &inventory;

	start_daemon_with_puppets(NULL);
	verbsd->workers_may_die = true;
	puppet = greeted_puppet();
	lister = start_listing();
	expect_describe(&puppet, 0);
	puppet_send(&puppet, &message);
	expect_listing(lister, 100 + ENOENT);
	puppet_expect_farewell(&puppet, "too many objects");
}

TEST(a_programs_objects_are_listed)
{
	struct vb_object_info **list;
	struct vb_session *session;
	struct vb_context *context;
	int pds = 0;

	start_daemon(NULL);
	succeed(vb_connect(NULL, &session));
	succeed(vb_open_device(session, "soft0", &context));
	for (int i = 0; i < 600; i++)
		succeed(vb_alloc_pd(context, &(struct vb_pd *){ NULL }));

	ck_assert_int_eq(vb_admin_list_objects(the_admin(), 2, &list), -ENOENT);
	ck_assert_int_eq(vb_admin_list_objects(the_admin(), 1, &list), 601);
	ck_assert_str_eq(vb_kind_str(list[0]->kind), "context");
	ck_assert_str_eq(list[0]->device, "soft0");
	for (size_t i = 0; list[i]; i++)
		pds += list[i]->kind == VB_KIND_PD && list[i]->parent == list[0]->handle;
	ck_assert_int_eq(pds, 600);
	vb_admin_free_objects(list);
	vb_disconnect(session);
}

/* The harness fails the test if a revoked worker is logged as dead. */
TEST(a_revoked_session_is_gone_when_the_call_returns)
{
	struct vb_session *kept, *revoked;
	pid_t worker;

	start_daemon(NULL);
	succeed(vb_connect(NULL, &kept));
	succeed(vb_connect(NULL, &revoked));
	succeed(vb_alloc_buffer(revoked, MIB, 0, &(void *){ NULL }));
	worker = newest_worker();
	kill(worker, SIGSTOP);

	ck_assert_int_eq(vb_admin_revoke_session(the_admin(), 2), 1);
	ck_assert_int_eq(kill(worker, 0), -1);
	ck_assert_uint_eq(tenant_use(VB_QUOTA_BUFFERS), 0);
	ck_assert_int_eq(vb_check_session(revoked), -ECONNRESET);
	assert_contains(vb_last_error(), "the operator revoked this session");
	expect_log("session 2: revoked by the operator");
	succeed(vb_alloc_buffer(kept, MIB, 0, &(void *){ NULL }));

	ck_assert_int_eq(vb_admin_revoke_session(the_admin(), 2), -ENOENT);
	ck_assert_int_eq(vb_admin_revoke_session(the_admin(), 0), -ENOENT);
	vb_disconnect(revoked);
	vb_disconnect(kept);
}

TEST(a_tenant_is_revoked_and_may_come_back)
{
	struct puppet puppets[3];

	start_daemon_with_puppets(blue_tenant("[tenant green]"));
	for (size_t i = 0; i < ARRAY_SIZE(puppets); i++)
		puppets[i] = puppet_connect();
	ck_assert_int_eq(vb_admin_revoke_tenant(the_admin(), "red"), -ENOENT);
	ck_assert_int_eq(vb_admin_revoke_tenant(the_admin(), "green"), 0);
	list_sessions(3);

	ck_assert_int_eq(vb_admin_revoke_tenant(the_admin(), "BLUE"), 3);
	expect_empty_ledger();
	for (size_t i = 0; i < ARRAY_SIZE(puppets); i++)
		puppet_expect_farewell(&puppets[i], "revoked");
	puppets[0] = puppet_connect();
	puppet_leave(&puppets[0]);
}
