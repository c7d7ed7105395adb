/* SPDX-License-Identifier: MIT */
/* What an operator does to the stage's daemon, and sees of it. */
#include "tests/system/supervisor/operator.h"

#include "base/cleanup.h"

static struct vb_admin *admin;
static struct vb_session_info **sessions;
static struct vb_tenant_info **tenants;
static struct vb_refusal_info **refusals;
static struct vb_daemon_info *daemon_info;

void operator_leave(void)
{
	vb_admin_disconnect(TAKE_PTR(admin));
	vb_admin_free_sessions(TAKE_PTR(sessions));
	vb_admin_free_tenants(TAKE_PTR(tenants));
	vb_admin_free_refusals(TAKE_PTR(refusals));
	vb_admin_free_daemon(TAKE_PTR(daemon_info));
}

TCase *operator_case(Suite *suite, const char *name)
{
	TCase *tests = stage_case(suite, name);

	tcase_add_checked_fixture(tests, NULL, operator_leave);
	return tests;
}

struct vb_admin *the_admin(void)
{
	if (!admin)
		succeed(vb_admin_connect(NULL, &admin));
	return admin;
}

void reload_with(const char *config)
{
	write_text_file(verbsd->config, config);
	succeed(vb_admin_reload(the_admin()));
}

struct vb_session_info **list_sessions(int expected)
{
	vb_admin_free_sessions(TAKE_PTR(sessions));
	ck_assert_int_eq(vb_admin_list_sessions(the_admin(), &sessions), expected);
	return sessions;
}

struct vb_tenant_info **list_tenants(int expected)
{
	vb_admin_free_tenants(TAKE_PTR(tenants));
	ck_assert_int_eq(vb_admin_list_tenants(the_admin(), &tenants), expected);
	return tenants;
}

struct vb_refusal_info **list_refusals(const char *tenant, int expected)
{
	vb_admin_free_refusals(TAKE_PTR(refusals));
	ck_assert_int_eq(vb_admin_list_refusals(the_admin(), tenant, &refusals), expected);
	return refusals;
}

const struct vb_daemon_info *query_daemon(void)
{
	vb_admin_free_daemon(TAKE_PTR(daemon_info));
	succeed(vb_admin_query_daemon(the_admin(), &daemon_info));
	return daemon_info;
}

const char *find_warning(const char *part)
{
	for (const char *const *warning = query_daemon()->warnings; *warning; warning++)
		if (strstr(*warning, part))
			return *warning;
	return NULL;
}
