/* SPDX-License-Identifier: MIT */
/* The tenants, and the configuration in force. */
#include "daemon/supervisor/tenant/tenant.h"

#include <assert.h>
#include <errno.h>
#include <event2/event.h>
#include <string.h>

#include "base/clock.h"
#include "daemon/supervisor/config/narrow.h"
#include "daemon/supervisor/config/policy.h"
#include "daemon/supervisor/core/descriptors.h"
#include "daemon/supervisor/core/page.h"
#include "daemon/supervisor/record/record.h"
#include "daemon/supervisor/tenant/ports.h"

struct tenant *tenants_find(const struct tenants *tenants, const char *name)
{
	struct tenant *tenant;

	list_for_each(tenant, &tenants->all, in_tenants)
		if (strcasecmp(tenant->name, name) == 0)
			return tenant;
	return NULL;
}

struct tenant *tenants_match(const struct tenants *tenants, const struct identity *peer)
{
	const struct tenant_config *matched = config_match(tenants->config, peer);

	return matched ? tenants_find(tenants, matched->name) : NULL;
}

bool tenant_admits(const struct tenant *tenant, const struct identity *peer)
{
	const struct id_list *users = &tenant->config->users;

	if (!tenant->provision)
		return config_match(tenant->tenants->config, peer) == tenant->config;
	return tenant_is_open(tenant) && (users->count == 0 || users->ids[0] == peer->uid);
}

Vb__Link__Policy *tenant_policy(const struct tenant *tenant)
{
	Vb__Link__Policy *policy = policy_new(tenant->tenants->config, tenant->config);
	struct source_ports sources;

	if (!policy)
		return NULL;
	tenants_find_source_ports(tenant->tenants, &sources);
	policy_set_source_ports(policy, &sources);
	if (tenant->parent) {
		policy->parent = tenant->parent->name;
		policy->parent_rates = tenant->parent->config->rates;
		policy->n_parent_rates = RATE_COUNT;
	}
	return policy;
}

/* It has no configuration yet. */
static struct tenant *add_tenant(struct tenants *tenants, const char *name)
{
	struct tenant *tenant = calloc(1, sizeof(*tenant));

	if (!tenant)
		return NULL;
	if (!list_is_empty(&tenants->all))
		tenant->place =
			container_of(tenants->all.prev, struct tenant, in_tenants)->place + 1;
	snprintf(tenant->name, sizeof(tenant->name), "%s", name);
	tenant->account.tenant = tenant->log.tenant = tenant->name;
	tenant->tenants = tenants;
	tenant->clocks_fd = -1;
	vb__admin__traffic__init(&tenant->traffic);
	refusal_file_init(&tenant->refusals, &tenants->refusals, tenant->name);
	list_init(&tenant->arrivals);
	list_init(&tenant->in_turns);
	list_append(&tenants->all, &tenant->in_tenants);
	return tenant;
}

struct tenant *tenants_recall(struct tenants *tenants, const char *name)
{
	struct tenant *tenant = tenants_find(tenants, name);
	_cleanup_(freep) struct tenant_config *config = NULL;

	if (tenant)
		return tenant;
	config = calloc(1, sizeof(*config));
	tenant = config ? add_tenant(tenants, name) : NULL;
	if (!tenant)
		return NULL;
	list_init(&config->in_config);
	memcpy(config->name, tenant->name, sizeof(config->name));
	tenant->config = TAKE_PTR(config);
	tenant->is_removed = true;
	return tenant;
}

void tenant_set_parent(struct tenant *tenant, struct tenant *parent)
{
	tenant->parent = parent;
	tenant->account.parent = &parent->account;
	parent->n_children++;
}

void tenant_note_change(const struct tenant *tenant)
{
	if (tenant->provision)
		event_active(tenant->provision->step, 0, 0);
}

static void tenant_free(struct tenant *tenant)
{
	if (tenant->parent)
		tenant->parent->n_children--;
	for (Vb__Resource resource = 0; resource < RESOURCE_COUNT; resource++)
		assert(tenant->account.used.of[resource] == 0);
	list_remove(&tenant->in_tenants);
	log_flush(&tenant->log);
	refusal_file_clear(&tenant->refusals);
	if (tenant->clocks)
		records_drop_clocks(tenant->name);
	page_free(tenant->clocks);
	closep(&tenant->clocks_fd);
	if (tenant->is_removed)
		tenant_config_free(tenant->config);
	free(tenant);
}

static bool is_unused(const struct tenant *tenant)
{
	return tenant->is_removed && !tenant->provision && tenant->n_children == 0 &&
	       tenant->account.used.of[VB__RESOURCE__SESSIONS] == 0;
}

/* A parent comes before its children in the list, so a walk along it may call this. */
void tenant_collect(struct tenant *tenant)
{
	while (tenant && is_unused(tenant)) {
		struct tenant *parent = tenant->parent;

		tenant_free(tenant);
		tenant = parent;
	}
}

static int add_missing(struct tenants *tenants, const struct config *config)
{
	const struct tenant_config *wanted;
	struct tenant *tenant;
	int r = 0;

	list_for_each(wanted, &config->tenants, in_config)
		if (r == 0 && !tenants_find(tenants, wanted->name))
			r = add_tenant(tenants, wanted->name) ? 0 : -ENOMEM;
	if (r < 0)
		list_for_each(tenant, &tenants->all, in_tenants)
			if (!tenant->config)
				tenant_free(tenant);
	return r;
}

/* The tenant takes its section out of the configuration. */
static void mark_removed(struct tenant *tenant)
{
	if (tenant->config)
		list_remove(&tenant->config->in_config);
	tenant->is_removed = true;
}

void tenant_configure(struct tenant *tenant, struct tenant_config *config)
{
	/* A debt at the old rate may be hours long. */
	for (Vb__Rate rate = 0; tenant->clocks && rate < RATE_COUNT; rate++)
		if (config->rates[rate] != tenant->config->rates[rate])
			atomic_store(&tenant->clocks->spent_until[rate], 0);

	if (tenant->config) {
		tenant->narrowings += narrow_may_take_away(tenant->config, config);
		tenant_config_free(tenant->config);
	}
	tenant->config = config;
	tenant->is_removed = false;
	tenant->account.limits = config->limits;
	memcpy(tenant->name, config->name, sizeof(tenant->name));
}

static bool has_soft_device(const struct config *config, const char *name)
{
	for (size_t i = 0; i < config->n_devices; i++)
		if (config->devices[i].soft && strcasecmp(config->devices[i].name, name) == 0)
			return true;
	return false;
}

/* A soft device that is no longer declared is taken from every tenant. */
static void note_dropped_devices(const struct tenants *tenants, const struct config *config)
{
	const struct config *old = tenants->config;
	struct tenant *tenant;

	for (size_t i = 0; i < old->n_devices; i++)
		if (old->devices[i].soft && !has_soft_device(config, old->devices[i].name))
			list_for_each(tenant, &tenants->all, in_tenants)
				tenant->narrowings++;
}

int tenants_configure(struct tenants *tenants, struct config *config)
{
	const int r = add_missing(tenants, config);
	struct tenant_config *wanted;
	struct tenant *tenant;
	uint32_t place = 0;

	if (r < 0)
		return r;
	list_for_each(tenant, &tenants->all, in_tenants)
		if (!tenant->provision)
			mark_removed(tenant);

	list_for_each_reverse(wanted, &config->tenants, in_config) {
		tenant = tenants_find(tenants, wanted->name);
		tenant_configure(tenant, wanted);
		/* To the front. */
		list_remove(&tenant->in_tenants);
		list_append(tenants->all.next, &tenant->in_tenants);
	}
	list_for_each(tenant, &tenants->all, in_tenants) {
		tenant->place = place++;
		tenant_collect(tenant);
	}

	if (tenants->config) {
		note_dropped_devices(tenants, config);
		config_free(tenants->config);
	}
	tenants->config = config;
	tenants->generation++;
	tenants->loaded_usec = clock_date_usec();
	return 0;
}

void tenants_init(struct tenants *tenants)
{
	*tenants = (struct tenants){};
	list_init(&tenants->all);
	list_init(&tenants->refusals.entries);
	refusal_file_init(&tenants->denied, &tenants->refusals, NULL);
}

void tenants_clear(struct tenants *tenants)
{
	struct tenant *tenant;

	list_for_each(tenant, &tenants->all, in_tenants)
		tenant_free(tenant);
	refusal_file_clear(&tenants->denied);
	log_flush(&tenants->denied_log);
	config_freep(&tenants->config);
}

/* Rate clocks */

/* Returns the memfd. */
static int make_clocks(const struct tenant *tenant, void **page)
{
	_cleanup_(closep) int fd = page_new("rates", page);
	int r = fd < 0 ? fd : fd_reserve_check(fd);

	if (r == 0)
		r = records_put_clocks(tenant->name, fd);
	return r < 0 ? r : take_fd(&fd);
}

/* Workers from before a restart have the page that is in the store. */
static int open_clocks(struct tenant *tenant)
{
	_cleanup_(closep) int fd = -1;
	void *page = NULL;
	int r;

	if (tenant->clocks)
		return 0;
	fd = records_take_clocks(tenant->name);
	if (fd >= 0)
		r = page_map(fd, &page);
	else
		r = fd = make_clocks(tenant, &page);
	if (r < 0) {
		page_free(page);
		return r;
	}
	tenant->clocks = page;
	tenant->clocks_fd = take_fd(&fd);
	return 0;
}

int tenant_open_clocks(struct tenant *tenant)
{
	const int r = tenant->parent ? open_clocks(tenant->parent) : 0;

	return r < 0 ? r : open_clocks(tenant);
}

static int refuse_request(const struct tenant *tenant, struct refusal *refusal)
{
	const uint64_t rate = tenant->config->rates[VB__RATE__REQUEST_RATE];

	*refusal = (struct refusal){ .error = EAGAIN, .key = "max_request_rate", .limit = rate };
	return explain(
		&refusal->reason, EAGAIN,
		"tenant \"%s\" is past its max_request_rate = %s, which new sessions count against; try again in a second, or ask the operator to raise it",
		tenant->name, rate_frequency(rate).text);
}

/* Workers can write the clock at any time, so nothing here is tried again until it succeeds. */
static void spend_request(struct tenant *tenant, uint64_t now)
{
	_Atomic uint64_t *clock = &tenant->clocks->spent_until[VB__RATE__REQUEST_RATE];
	uint64_t spent_until = atomic_load(clock);

	if (spent_until + RATE_BURST_NS < now)
		atomic_compare_exchange_strong(clock, &spent_until, now - RATE_BURST_NS);
	atomic_fetch_add(clock, NSEC_PER_SEC / tenant->config->rates[VB__RATE__REQUEST_RATE]);
}

static bool is_past_request_rate(const struct tenant *tenant, uint64_t now)
{
	return atomic_load(&tenant->clocks->spent_until[VB__RATE__REQUEST_RATE]) >
	       now + RATE_LONGEST_WAIT_NS;
}

int tenant_spend_request(struct tenant *tenant, struct refusal *refusal)
{
	const uint64_t now = clock_now();

	if (tenant->parent && is_past_request_rate(tenant->parent, now))
		return refuse_request(tenant->parent, refusal);
	if (is_past_request_rate(tenant, now))
		return refuse_request(tenant, refusal);
	for (; tenant; tenant = tenant->parent)
		spend_request(tenant, now);
	return 0;
}
