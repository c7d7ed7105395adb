/* SPDX-License-Identifier: MIT */
/*
 * Takes random steps in several sessions of several tenants. The model says whether each will be
 * refused, and what the ledger then holds. VERBSD_TEST_SEED and VERBSD_TEST_STEPS choose the run.
 */
#include <err.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/cleanup.h"
#include "tests/harness/expect.h"
#include "tests/harness/scratch.h"
#include "tests/system/model/choice.h"
#include "tests/system/model/world.h"

#define TIMEOUT_SECONDS 600
#define MOST_EXTRA_STEPS 100000

enum ending {
	DISCONNECTED,
	CLIENT_KILLED,
	WORKER_KILLED,
	REVOKED,
	ENDINGS,
};

static uint64_t seed, least_steps, steps;

/* A bit for each that the run has seen. It goes on until it has seen all. */
static struct {
	unsigned int made, destroyed, exceeded, endings;
	bool busy, traffic, deletion, parent_quota;
} seen;

static bool has_seen_all(void)
{
	const unsigned int kinds = (1U << KINDS) - 1 - (1U << NOTHING);

	return seen.made == kinds && seen.destroyed == kinds &&
	       (seen.exceeded | IDLE_QUOTAS) == (1U << QUOTAS) - 1 &&
	       seen.endings == (1U << ENDINGS) - 1 && seen.busy && seen.traffic && seen.deletion &&
	       seen.parent_quota;
}

static void expect_result(const char *what, const struct outcome *outcome, int result)
{
	ck_assert_msg(outcome->result == result, "step %" PRIu64 ": %s gave %d, and not %d: %s",
		      steps, what, outcome->result, result, outcome->reason);
}

static bool names_quota(const struct outcome *outcome, enum vb_quota quota)
{
	_cleanup_(freep) char *key = format_string("max_%s", vb_quota_str(quota));

	return outcome->result == -EDQUOT && strstr(outcome->reason, key);
}

/* Returns whether the tenant was charged. A refusal must name a quota that has no room. */
static bool judge(const char *what, const struct outcome *outcome, const struct tenant *tenant,
		  const struct figures *cost)
{
	const unsigned int exceeded = model_exceeded(tenant, cost);
	unsigned int named = 0;

	expect_result(what, outcome, exceeded ? -EDQUOT : 0);
	for (enum vb_quota i = 0; i < QUOTAS; i++)
		named |= (unsigned int)names_quota(outcome, i) << i;
	ck_assert_msg(!exceeded || (named & exceeded), "step %" PRIu64 ": the wrong quota: %s",
		      steps, outcome->reason);
	seen.exceeded |= named & exceeded;
	seen.parent_quota |= model_exceeded(tenant->parent, cost) != 0;
	return !exceeded;
}

static void begin_session(struct session *session)
{
	const struct tenant *tenant;
	struct outcome outcome;

	do
		tenant = &tenants[choose(TENANTS)];
	while (!tenant->socket);

	outcome = actor_start(&session->actor, tenant->socket);
	if (judge("connecting", &outcome, tenant, &(struct figures){ .of[VB_QUOTA_SESSIONS] = 1 }))
		session->tenant = tenant;
	else
		actor_kill(&session->actor);
}

static void make(struct session *session)
{
	const struct thing thing = choose_new(session);
	const int place = choose_vacancy(session);
	struct outcome outcome;
	struct figures cost;

	if (!place)
		return;
	outcome = actor_make(&session->actor, place, &thing);
	if (model_lacks_price(session, &thing) && names_quota(&outcome, VB_QUOTA_MEMORY))
		return;
	if (model_lacks_price(session, &thing) && outcome.result == 0)
		model_set_price(session, &thing,
				world_sight(session).memory -
					model_held(session).of[VB_QUOTA_MEMORY]);

	cost = model_cost(session, &thing);
	if (judge("making an object", &outcome, session->tenant, &cost)) {
		session->things[place] = thing;
		seen.made |= 1U << thing.kind;
	}
}

static void destroy(struct session *session)
{
	const int place = choose_thing(session);
	const enum kind kind = session->things[place].kind;
	const bool is_held = model_is_held(session, place);
	struct outcome outcome;

	/* A context takes much with it. */
	if (!place || (kind == CONTEXT && choose(4) > 0))
		return;
	outcome = actor_destroy(&session->actor, place);
	expect_result("destroying an object", &outcome, is_held ? -EBUSY : 0);
	seen.busy |= is_held;
	if (!is_held) {
		seen.destroyed |= 1U << kind;
		model_destroy(session, place);
	}
}

static void use(const struct session *session)
{
	struct outcome outcome;
	int qp, mr;

	if (!choose_traffic(session, &qp, &mr))
		return;
	outcome = actor_use(&session->actor, qp, mr);
	expect_result("a send", &outcome, 0);
	seen.traffic = true;
}

static void expect_agreement(void)
{
	const char *difference = world_difference();

	ck_assert_msg(!difference, "after step %" PRIu64 ", %s", steps, difference);
}

/* Nobody tells us when the daemon has noticed a death. */
static void await_agreement(void)
{
	struct patience patience = {};

	for (const char *difference; (difference = world_difference());) {
		_cleanup_(freep) char *awaited = format_string(
			"a release, since after step %" PRIu64 " %s", steps, difference);

		patience_wait(&patience, awaited);
	}
}

/* The release must not wait for the client's process, so that goes last. */
static void end_session(struct session *session, enum ending ending)
{
	if (ending == DISCONNECTED)
		actor_disconnect(&session->actor);
	else if (ending == CLIENT_KILLED)
		actor_kill(&session->actor);
	else if (ending == WORKER_KILLED)
		world_kill_worker(session);
	else
		ck_assert_int_eq(vb_admin_revoke_session(the_admin(), world_sight(session).id), 1);

	session->tenant = NULL;
	if (ending == CLIENT_KILLED || ending == WORKER_KILLED)
		await_agreement();
	else
		expect_agreement();
	if (session->actor.pid)
		actor_kill(&session->actor);
	*session = (struct session){};
	seen.endings |= 1U << ending;
}

/* Lifts the tenant's limits, but for one that it puts around what is in use. */
static void change_limits(struct tenant *tenant)
{
	const enum vb_quota quota = choose(QUOTAS);
	const uint64_t unit = vb_quota_is_bytes(quota) ? (uint64_t)getpagesize() : 1;
	const uint64_t above = model_used(tenant).of[quota] + choose(4) * unit;

	for (enum vb_quota i = 0; i < QUOTAS; i++)
		tenant->limits.of[i] = world_ceiling(i);
	tenant->limits.of[quota] = MIN(above - MIN(above, unit), world_ceiling(quota));
	world_apply(tenant);
}

static void replace_provision(struct tenant *tenant)
{
	ck_assert_int_eq(vb_admin_delete_provision(the_admin(), tenant->name), 1);
	for (struct session *session = sessions; session < sessions + MAX_SESSIONS; session++)
		if (session->tenant == tenant) {
			actor_kill(&session->actor);
			*session = (struct session){};
			seen.deletion = true;
		}
	world_apply(tenant);
}

static void take_step(void)
{
	struct session *session = &sessions[choose(MAX_SESSIONS)];
	const size_t per_mille = choose(1000);

	if (per_mille < 3)
		replace_provision(&tenants[FIRST_PROVISION + choose(TENANTS - FIRST_PROVISION)]);
	else if (per_mille < 60)
		change_limits(&tenants[choose(TENANTS)]);
	else if (!session->tenant)
		begin_session(session);
	else if (per_mille < 75)
		end_session(session, choose(ENDINGS));
	else if (per_mille < 200)
		use(session);
	else if (per_mille < 450)
		destroy(session);
	else
		make(session);
}

DAEMON_CASE("model", .timeout = TIMEOUT_SECONDS + (double)least_steps / 100);

TEST(the_ledger_follows_the_model)
{
	choice_seed(seed);
	world_start();
	for (steps = 1; steps <= least_steps || !has_seen_all(); steps++) {
		ck_assert_msg(steps < least_steps + MOST_EXTRA_STEPS, "some case never comes up");
		take_step();
		expect_agreement();
	}
	printf("# %" PRIu64 " steps\n", steps - 1);
	fflush(stdout);

	for (struct session *session = sessions; session < sessions + MAX_SESSIONS; session++)
		if (session->tenant)
			end_session(session, DISCONNECTED);
}

static uint64_t number_from_environment(const char *name, uint64_t otherwise)
{
	const char *text = getenv(name);

	if (text && (!*text || text[strspn(text, "0123456789")]))
		errx(EXIT_FAILURE, "%s is not a number; write digits alone", name);
	return text ? strtoull(text, NULL, 10) : otherwise;
}

int main(void)
{
	seed = number_from_environment("VERBSD_TEST_SEED", 1);
	least_steps = number_from_environment("VERBSD_TEST_STEPS", 3000);
	printf("# VERBSD_TEST_SEED=%" PRIu64 "\n", seed);
	return tap_main();
}
