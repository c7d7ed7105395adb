/* SPDX-License-Identifier: MIT */
/* verbsctl tenants */
#include "base/cleanup.h"
#include "client/command.h"
#include "client/output.h"

DEFINE_CLEANUP(struct vb_admin *, vb_admin_disconnect)

static const struct column columns[] = {
	{ "TENANT" },
	{ "RESOURCE" },
	{ "USED", SCOLS_FL_RIGHT },
	{ "LIMIT", SCOLS_FL_RIGHT },
};

static void print_table(struct vb_tenant_info **tenants)
{
	struct libscols_table *table = table_new(columns, ARRAY_SIZE(columns));

	for (; *tenants; tenants++) {
		for (enum vb_quota quota = 0; vb_quota_str(quota); quota++) {
			struct libscols_line *row = table_add_row(table, NULL);

			row_add(row, "%s", (*tenants)->name);
			row_add(row, "%s", vb_quota_str(quota));
			row_add(row, "%s", amount_text((*tenants)->used, quota).text);
			row_add(row, "%s", amount_text((*tenants)->limits, quota).text);
		}
	}
	table_print(table);
}

static void print_json(struct vb_tenant_info **tenants)
{
	struct json_object *array = document_new(true);

	for (; *tenants; tenants++) {
		struct json_object *object = add_object(array, NULL);

		add_text(object, "name", (*tenants)->name);
		add_amounts(object, "used", (*tenants)->used);
		add_amounts(object, "limits", (*tenants)->limits);
	}
	document_print(array);
}

static int run(const struct call *call)
{
	_cleanup_(vb_admin_disconnectp) struct vb_admin *admin = NULL;
	struct vb_tenant_info **tenants;

	if (vb_admin_connect(NULL, &admin) < 0 || vb_admin_list_tenants(admin, &tenants) < 0)
		return library_failure();
	(call->json ? print_json : print_table)(tenants);
	vb_admin_free_tenants(tenants);
	return EXIT_SUCCESS;
}

const struct command tenants_command = {
	.name = "tenants",
	.summary = "what each tenant uses, against its limits",
	.help = "Usage: verbsctl tenants [--json]\n"
		"\n"
		"Lists each tenant's use of each resource, summed over its sessions, and its limit.\n"
		"It is for root and the daemon's own user.\n"
		"\n"
		"Example, the QPs that each tenant has left:\n"
		"  sudo verbsctl tenants --json | jq '.[] | {name, left: (.limits.qps - .used.qps)}'\n",
	.run = run,
};
