/* SPDX-License-Identifier: MIT */
/* verbsctl metrics. Every label's value comes from the operator, so no client can add a series. */
#include <inttypes.h>
#include <stdio.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/text.h"
#include "client/core/command.h"
#include "client/core/describe.h"
#include "client/core/json_output.h"

#define MAX_LABELS 2

struct label {
	const char *name, *value;
};

struct exporter {
	/* NULL for the text format. */
	struct json_object *array;
	/* Of the metric that is being written. */
	const char *name, *type;
};

static void begin(struct exporter *exporter, const char *name, const char *type, const char *help)
{
	exporter->name = name;
	exporter->type = type;
	if (!exporter->array)
		printf("# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
}

static void print_label(const struct label *label)
{
	char text[TEXT_ESCAPED_SIZE(TEXT_MAX_BYTES)];

	printf("%s=\"", label->name);
	for (const char *c = text_escape(label->value, text, sizeof(text)); *c; c++)
		printf("%s%c", *c == '"' || *c == '\\' ? "\\" : "", *c);
	putchar('"');
}

static void print_sample(const char *name, uint64_t value, const struct label *labels)
{
	fputs(name, stdout);
	for (size_t i = 0; i < MAX_LABELS && labels[i].name; i++) {
		putchar(i == 0 ? '{' : ',');
		print_label(&labels[i]);
	}
	printf("%s %" PRIu64 "\n", labels[0].name ? "}" : "", value);
}

static void write_sample(const struct exporter *exporter, uint64_t value,
			 const struct label *labels)
{
	struct json_object *object, *members;

	if (!exporter->array) {
		print_sample(exporter->name, value, labels);
		return;
	}
	object = add_object(exporter->array, NULL);
	add_text(object, "name", exporter->name);
	add_text(object, "type", exporter->type);
	members = add_object(object, "labels");
	for (size_t i = 0; i < MAX_LABELS && labels[i].name; i++)
		add_text(members, labels[i].name, labels[i].value);
	add_count(object, "value", value);
}

#define SAMPLE(exporter, value, ...) \
	write_sample(exporter, value, (const struct label[MAX_LABELS]){ __VA_ARGS__ })

static void export_daemon(struct exporter *exporter, const struct vb_daemon_info *daemon)
{
	size_t warnings = 0;

	while (daemon->warnings[warnings])
		warnings++;
	begin(exporter, "verbsd_build_info", "gauge", "The daemon's version.");
	SAMPLE(exporter, 1, { "version", daemon->version });
	begin(exporter, "verbsd_start_time_seconds", "gauge", "When the daemon started.");
	SAMPLE(exporter, daemon->started_usec / USEC_PER_SEC);
	begin(exporter, "verbsd_config_load_time_seconds", "gauge",
	      "When the configuration in force was read.");
	SAMPLE(exporter, daemon->loaded_usec / USEC_PER_SEC);
	begin(exporter, "verbsd_config_warnings", "gauge", "Warnings that verbsctl doctor shows.");
	SAMPLE(exporter, warnings);
	begin(exporter, "verbsd_denied_connections_total", "counter",
	      "Connections of users who are in no tenant.");
	SAMPLE(exporter, daemon->denied);
}

/* A metric has one unit, so bytes and objects are kept apart. */
static const struct quota_metric {
	const char *name, *help;
	bool is_bytes, is_limit;
} quota_metrics[] = {
	{ "verbsd_tenant_used_objects", "Objects that the tenant uses.", false, false },
	{ "verbsd_tenant_limit_objects", "Objects that the tenant may use.", false, true },
	{ "verbsd_tenant_used_bytes", "Memory that the tenant uses.", true, false },
	{ "verbsd_tenant_limit_bytes", "Memory that the tenant may use.", true, true },
};

static void export_quotas(struct exporter *exporter, const struct quota_metric *metric,
			  struct vb_tenant_info *const *tenants)
{
	begin(exporter, metric->name, "gauge", metric->help);
	for (; *tenants; tenants++) {
		const struct vb_amounts *amounts =
			metric->is_limit ? (*tenants)->limits : (*tenants)->used;

		for (enum vb_quota quota = 0; vb_quota_str(quota); quota++)
			if (vb_quota_is_bytes(quota) == metric->is_bytes)
				SAMPLE(exporter, vb_amount(amounts, quota),
				       { "tenant", (*tenants)->name },
				       { "resource", vb_quota_str(quota) });
	}
}

struct tenant_metric {
	const char *name, *type, *help;
	uint64_t value;
};

/* Its name is NULL past the last. */
static struct tenant_metric tenant_metric(const struct vb_tenant_info *tenant, size_t index)
{
	const struct tenant_metric metrics[] = {
		{ "verbsd_tenant_limit_bytes_per_second", "gauge", "The tenant's max_bandwidth.",
		  vb_rate_limit(tenant->rates, VB_RATE_BANDWIDTH) },
		{ "verbsd_tenant_limit_messages_per_second", "gauge",
		  "The tenant's max_message_rate.",
		  vb_rate_limit(tenant->rates, VB_RATE_MESSAGES) },
		{ "verbsd_tenant_limit_requests_per_second", "gauge",
		  "The tenant's max_request_rate.",
		  vb_rate_limit(tenant->rates, VB_RATE_REQUESTS) },
		{ "verbsd_tenant_sent_messages_total", "counter",
		  "Sends, writes, reads and atomics that the tenant started.",
		  tenant->traffic->sent_messages },
		{ "verbsd_tenant_sent_bytes_total", "counter",
		  "Bytes of the sends, writes, reads and atomics that the tenant started.",
		  tenant->traffic->sent_bytes },
		{ "verbsd_tenant_received_messages_total", "counter", "Receives that completed.",
		  tenant->traffic->received_messages },
		{ "verbsd_tenant_received_bytes_total", "counter",
		  "Bytes of the receives that completed.", tenant->traffic->received_bytes },
		{ "verbsd_tenant_listeners", "gauge", "Listeners of the connection manager.",
		  tenant->listeners },
		{ "verbsd_tenant_connections", "gauge",
		  "Ends of connections that the connection manager has made.",
		  tenant->connections },
		{ "verbsd_tenant_rejected_requests_total", "counter",
		  "Connection requests that verbsd rejected without telling a program.",
		  tenant->rejected_requests },
		{ "verbsd_tenant_refusals_total", "counter", "Refusals, for any reason.",
		  count_refusals(tenant) },
		{ "verbsd_tenant_program_refusals_total", "counter",
		  "Those of the refusals that a program reported.", tenant->program_refusals },
		{ "verbsd_tenant_error_completions_total", "counter",
		  "Those of the refusals that were error completions.", tenant->error_completions },
	};

	return index < ARRAY_SIZE(metrics) ? metrics[index] : (struct tenant_metric){};
}

static void export_tenants(struct exporter *exporter, struct vb_tenant_info *const *tenants)
{
	for (size_t i = 0; i < ARRAY_SIZE(quota_metrics); i++)
		export_quotas(exporter, &quota_metrics[i], tenants);

	for (size_t i = 0; *tenants && tenant_metric(*tenants, i).name; i++) {
		const struct tenant_metric metric = tenant_metric(*tenants, i);

		begin(exporter, metric.name, metric.type, metric.help);
		for (struct vb_tenant_info *const *tenant = tenants; *tenant; tenant++)
			SAMPLE(exporter, tenant_metric(*tenant, i).value,
			       { "tenant", (*tenant)->name });
	}

	begin(exporter, "verbsd_tenant_policy_refusals_total", "counter",
	      "Refusals, by the key of the configuration that forbade them.");
	for (; *tenants; tenants++)
		for (const struct vb_refusal_count *const *each = (*tenants)->refusals; *each;
		     each++)
			if (*(*each)->key)
				SAMPLE(exporter, (*each)->count, { "tenant", (*tenants)->name },
				       { "key", (*each)->key });
}

/* A parent's series include its provisions, so a sum must leave out those that have one. */
static void export_provisions(struct exporter *exporter, struct vb_tenant_info *const *tenants)
{
	begin(exporter, "verbsd_provision_info", "gauge",
	      "A tenant that is a provision, and the tenant that it counts against.");
	for (; *tenants; tenants++)
		if ((*tenants)->provision)
			SAMPLE(exporter, 1, { "tenant", (*tenants)->name },
			       { "parent", (*tenants)->parent ?: "" });
}

static int run(const struct call *call)
{
	_cleanup_(vb_admin_disconnectp) struct vb_admin *admin = NULL;
	_cleanup_(vb_admin_free_daemonp) struct vb_daemon_info *daemon = NULL;
	_cleanup_(vb_admin_free_tenantsp) struct vb_tenant_info **tenants = NULL;
	struct exporter exporter = {};

	if (vb_admin_connect(NULL, &admin) < 0 || vb_admin_query_daemon(admin, &daemon) < 0 ||
	    vb_admin_list_tenants(admin, &tenants) < 0)
		return fail_as_library();

	if (call->json)
		exporter.array = output_new_array();
	export_daemon(&exporter, daemon);
	export_tenants(&exporter, tenants);
	export_provisions(&exporter, tenants);
	if (call->json)
		output_print(exporter.array);
	return EXIT_SUCCESS;
}

const struct command metrics_command = {
	.name = "metrics",
	.summary = "use, limits, traffic and refusals, for Prometheus",
	.help = "Usage: verbsctl metrics [--json]\n"
		"\n"
		"Prints each tenant's use, limits, traffic and refusals in Prometheus' text format.\n"
		"No series is about a session or a process. It is for root and the daemon's own user.\n"
		"\n"
		"Example, for the textfile collector of the node exporter:\n"
		"  cd /var/lib/prometheus/node-exporter &&\n"
		"    verbsctl metrics >verbsd.new && mv verbsd.new verbsd.prom\n",
	.run = run,
};
