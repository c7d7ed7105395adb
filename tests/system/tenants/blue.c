/* SPDX-License-Identifier: MIT */
#include "tests/system/tenants/blue.h"

#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>

/* As the manual promises. */
#define BURST_NS (20 * NSEC_PER_MSEC)

static struct member members[SITE_MAX_MEMBERS];
static size_t n_members;
static struct raw_cm dialers[SITE_MAX_MEMBERS];
static size_t n_dialers;

static const char *other_device = "[device other0]\nsoft = full\n";

void site_omit_other_device(void)
{
	other_device = "";
}

void site_omit_other_device_or_skip(void)
{
	if (on_kernel_device())
		skip_unless_full_run();
	site_omit_other_device();
}

char *site_config(const char *lines)
{
	return format_string("%s%s", other_device, blue_tenant(lines));
}

void site_start_with_memlock(const char *lines, rlim_t memlock)
{
	_cleanup_(freep) char *config = site_config(lines);

	START_DAEMON(.config = config, .soft = true, .memlock = memlock);
}

void site_start(const char *lines)
{
	site_start_with_memlock(lines, 0);
}

uint32_t site_throttled(void)
{
	struct vb_session_info **sessions;
	uint32_t count = 0;

	expect_ok(vb_admin_list_sessions(the_admin(), &sessions));
	for (struct vb_session_info **session = sessions; *session; session++) {
		struct vb_object_info **objects;

		expect_ok(vb_admin_list_objects(the_admin(), (*session)->id, &objects));
		for (struct vb_object_info **object = objects; *object; object++)
			count += (*object)->throttled;
		vb_admin_free_objects(objects);
	}
	vb_admin_free_sessions(sessions);
	return count;
}

void site_reload(const char *lines)
{
	_cleanup_(freep) char *config = site_config(lines);

	reload_with(config);
	/* It asks every worker, and a worker takes the supervisor's messages in order. */
	site_throttled();
}

struct peer *site_stranger(const char *name, struct peer_options options)
{
	_cleanup_(freep) char *socket = format_string("provisions/%s/socket", name);

	expect_ok(apply("{'name': '%s'}", name));
	options.socket = run_path(socket);
	return peer_open(&options);
}

struct peer *site_peer_of_user(uid_t uid)
{
	_cleanup_(freep) char *parent = format_string("%s/..", verbsd->directory);
	struct peer *peer;

	ck_assert_int_eq(chmod(parent, 0711), 0);
	ck_assert_int_eq(chmod(verbsd->directory, 0711), 0);
	ck_assert_int_eq(seteuid(uid), 0);
	peer = PEER();
	ck_assert_int_eq(seteuid(0), 0);
	return peer;
}

void assert_paced(uint64_t start, uint64_t count, uint64_t per_second)
{
	ck_assert_uint_ge(clock_now() - start + BURST_NS, (count - 1) * NSEC_PER_SEC / per_second);
}

static bool has_refusal(const char *key)
{
	struct vb_refusal_info **refusals;
	bool found = false;

	expect_ok(vb_admin_list_refusals(the_admin(), "blue", &refusals));
	for (struct vb_refusal_info **refusal = refusals; *refusal; refusal++)
		found |= (*refusal)->key && strcmp((*refusal)->key, key) == 0;
	vb_admin_free_refusals(refusals);
	return found;
}

void site_await_refusal(const char *key)
{
	for (struct patience patience = {}; !has_refusal(key);)
		patience_wait(&patience, "the record of a refusal");
}

struct member *site_enter(void)
{
	ck_assert_uint_lt(n_members, ARRAY_SIZE(members));
	members[n_members].raw = raw_open(verbsd->socket);
	return &members[n_members++];
}

struct member *site_join(void)
{
	struct member *member = site_enter();

	member->objects = raw_make_objects(&member->raw);
	return member;
}

static struct raw_cm *add_dialer(const char *socket)
{
	ck_assert_uint_lt(n_dialers, ARRAY_SIZE(dialers));
	dialers[n_dialers] = raw_cm_open(socket);
	return &dialers[n_dialers++];
}

struct raw_cm *site_dialer(void)
{
	return add_dialer(verbsd->socket);
}

struct raw_cm *site_job_dialer(const char *name, const char *members_of_json)
{
	_cleanup_(freep) char *socket = format_string("provisions/%s/socket", name);

	expect_ok(apply("{'name': '%s'%s%s}", name, *members_of_json ? ", " : "", members_of_json));
	return add_dialer(run_path(socket));
}

void site_leave(struct raw *raw)
{
	if (raw->socket < 0)
		return;
	shutdown(raw->socket, SHUT_WR);
	ck_assert(raw_await(raw->socket, 0) & POLLHUP);
	raw_close(raw);
}

void site_tear_down(void)
{
	while (n_members > 0)
		site_leave(&members[--n_members].raw);
	while (n_dialers > 0)
		raw_cm_close(&dialers[--n_dialers]);
	await_release();
}
