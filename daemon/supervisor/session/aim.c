/* SPDX-License-Identifier: MIT */
/* Keeping strangers out of each other's connections. */
#include "daemon/supervisor/session/aim.h"

#include <errno.h>
#include <search.h>
#include <string.h>

#include "base/clock.h"
#include "daemon/supervisor/record/aim_record.h"
#include "daemon/supervisor/session/session.h"

/* An RC or UC QP. */
struct aim {
	struct aim_record record;
	uint32_t slot;
	/* NULL while it is unused. */
	struct session *session;
	struct list in_session;

	/* Of its own number and, while it has a route, of the number that it is aimed at. */
	struct number *own, *target;
	struct list in_own, in_target;

	bool is_stopping;
	struct list in_to_stop;
};

/* A QP number, on any device of any host. */
struct number {
	uint32_t value;
	/* Our QPs that have it, and those that are aimed at it. */
	struct list owners, senders;
	uint32_t users;
};

static struct slots records = { "aims", sizeof(struct aim_record), -1 };
static void *numbers;
/* Aims that keep their slots for the next QP. */
static struct list unused = { &unused, &unused };
static uint32_t n_slots;

static int compare_numbers(const void *left, const void *right)
{
	const uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;

	return (a > b) - (a < b);
}

static struct number *number_find(uint32_t value)
{
	struct number *const *found = tfind(&value, &numbers, compare_numbers);

	return found ? *found : NULL;
}

/* NULL without memory. */
static struct number *number_get(uint32_t value)
{
	struct number *number = number_find(value);

	if (!number) {
		number = calloc(1, sizeof(*number));
		if (!number)
			return NULL;
		number->value = value;
		list_init(&number->owners);
		list_init(&number->senders);
		if (!tsearch(number, &numbers, compare_numbers)) {
			free(number);
			return NULL;
		}
	}
	number->users++;
	return number;
}

static void number_put(struct number *number)
{
	if (--number->users > 0)
		return;
	tdelete(number, &numbers, compare_numbers);
	free(number);
}

DEFINE_CLEANUP(struct number *, number_put)

/* The rules */

static bool is_same_address(const uint8_t *a, const uint8_t *b)
{
	return memcmp(a, b, sizeof(((struct route *)NULL)->source)) == 0;
}

static bool is_same_device(const struct aim_record *a, const struct aim_record *b)
{
	return strncmp(a->device, b->device, sizeof(a->device)) == 0;
}

/* A QP that has no route yet has no address, and is known only to its own device's QPs. */
static bool leads_to(const struct aim_record *from, const struct route *route,
		     const struct aim_record *to)
{
	if (from->dest_qp_num != to->qp_num)
		return false;
	for (size_t i = 0; i < to->n_routes; i++)
		if (is_same_address(route->target, to->routes[i].source))
			return true;
	return route->is_loopback && is_same_device(from, to);
}

static bool reaches(const struct aim_record *from, const struct aim_record *to)
{
	for (size_t i = 0; i < from->n_routes; i++)
		if (leads_to(from, &from->routes[i], to))
			return true;
	return false;
}

/* One that was aimed before `to` was made meant an earlier QP of that number. */
static bool names(const struct aim_record *from, const struct aim_record *to)
{
	return reaches(from, to) && from->aimed_at >= to->made_at;
}

static bool intrudes(const struct aim_record *from, const struct aim_record *to)
{
	return to->n_routes > 0 && reaches(from, to) && !names(to, from);
}

/* Whether the QP that both are aimed at could not tell them apart. */
static bool looks_like(const struct route *route, const struct aim_record *other)
{
	for (size_t i = 0; i < other->n_routes; i++)
		if (is_same_address(route->source, other->routes[i].source) &&
		    is_same_address(route->target, other->routes[i].target))
			return true;
	return false;
}

static int check_route(const struct session *session, const struct aim_record *wanted,
		       const struct route *route, const struct number *target,
		       struct reason *reason)
{
	const struct aim *other;

	/* A QP of ours chooses among those that are aimed at it when it connects. */
	list_for_each(other, &target->owners, in_own)
		if (leads_to(wanted, route, &other->record))
			return 0;

	list_for_each(other, &target->senders, in_target)
		if (sessions_are_strangers(session, other->session) &&
		    !other->record.is_disconnected && looks_like(route, &other->record))
			return explain(
				reason, EPERM,
				"another user or tenant of this host is connected to the peer's QP %u, which could not tell you apart; check dest_qp_num, or have the peer make a new QP",
				wanted->dest_qp_num);
	return 0;
}

static int check_target(const struct session *session, const struct aim_record *wanted,
			const struct number *target, struct reason *reason)
{
	const struct aim *other;
	int r = 0;

	list_for_each(other, &target->owners, in_own)
		if (sessions_are_strangers(session, other->session) &&
		    intrudes(wanted, &other->record))
			return explain(
				reason, EPERM,
				"QP %u belongs to another user or tenant, and is connected to another QP; check dest_qp_num, or have its owner connect it to QP %u",
				wanted->dest_qp_num, wanted->qp_num);
	for (size_t i = 0; r == 0 && i < wanted->n_routes; i++)
		r = check_route(session, wanted, &wanted->routes[i], target, reason);
	return r;
}

static bool is_intruder(const struct aim *other, const struct aim *aim)
{
	return sessions_are_strangers(other->session, aim->session) &&
	       intrudes(&other->record, &aim->record);
}

/* Both are aimed at the same number. */
static bool must_yield(const struct aim *other, const struct aim *aim)
{
	if (!other->record.is_disconnected || !sessions_are_strangers(other->session, aim->session))
		return false;
	for (size_t i = 0; i < aim->record.n_routes; i++)
		if (looks_like(&aim->record.routes[i], &other->record))
			return true;
	return false;
}

static void stop(struct aim *aim)
{
	struct session *session = aim->session;

	if (aim->is_stopping)
		return;
	aim->is_stopping = true;
	list_append(&session->aims.to_stop, &aim->in_to_stop);
	session->aims.n_stopping++;
	session_expect_compliance(session);
	link_flush(session);
}

static void stop_rivals(const struct aim *aim)
{
	struct aim *other;

	list_for_each(other, &aim->own->senders, in_target)
		if (is_intruder(other, aim))
			stop(other);
	if (aim->target)
		list_for_each(other, &aim->target->senders, in_target)
			if (must_yield(other, aim))
				stop(other);
}

/* Keeping the lists */

/* Those that wait for it to go are told. */
static void leave_target(struct aim *aim)
{
	_cleanup_(number_putp) struct number *target = TAKE_PTR(aim->target);
	const struct aim *other;

	if (!target)
		return;
	list_remove(&aim->in_target);
	if (!aim->is_stopping)
		return;

	aim->is_stopping = false;
	list_remove(&aim->in_to_stop);
	aim->session->aims.n_stopping--;
	session_note_compliance(aim->session);
	list_for_each(other, &target->owners, in_own)
		if (other == other->session->aims.awaited)
			link_flush(other->session);
	list_for_each(other, &target->senders, in_target)
		if (other == other->session->aims.awaited)
			link_flush(other->session);
}

/* It takes `target`, which is NULL if the record has no route. */
static void set_record(struct aim *aim, const struct aim_record *record, struct number *target)
{
	aim->record = *record;
	/* A new alternate path does not excuse a QP that must stop. */
	if (target && target == aim->target) {
		number_put(target);
		return;
	}
	leave_target(aim);
	aim->target = target;
	if (target)
		list_append(&target->senders, &aim->in_target);
}

static void enlist(struct aim *aim, struct session *session, struct number *own)
{
	aim->session = session;
	aim->own = own;
	list_remove(&aim->in_session);
	list_append(&session->aims.all, &aim->in_session);
	list_append(&own->owners, &aim->in_own);
	session->aims.count++;
}

static void delist(struct aim *aim)
{
	struct session_aims *aims = &aim->session->aims;

	if (aims->awaited == aim)
		aims->awaited = NULL;
	leave_target(aim);
	list_remove(&aim->in_own);
	number_put(TAKE_PTR(aim->own));
	aims->count--;
	aim->session = NULL;
	list_remove(&aim->in_session);
	list_append(&unused, &aim->in_session);
}

static void forget(struct aim *aim)
{
	(void)slots_write(&records, aim->slot, &(const struct aim_record){});
	delist(aim);
}

/* It has the next slot. NULL without memory. */
static struct aim *add_unused(void)
{
	struct aim *aim = calloc(1, sizeof(*aim));

	if (!aim)
		return NULL;
	aim->slot = n_slots++;
	list_init(&aim->in_to_stop);
	list_append(&unused, &aim->in_session);
	return aim;
}

static struct aim *find_unused(void)
{
	return list_is_empty(&unused) ? add_unused()
				      : container_of(unused.prev, struct aim, in_session);
}

static struct aim *find(const struct session *session, const Vb__Link__QpName *qp)
{
	const struct number *number = number_find(qp->qp_num);
	struct aim *aim;

	if (number)
		list_for_each(aim, &number->owners, in_own)
			if (aim->session == session && aim->record.handle == qp->handle)
				return aim;
	return NULL;
}

/* A device gives a number again as soon as its QP has gone, and we may not have heard of that. */
static void forget_namesakes(const struct aim *aim)
{
	struct aim *other;

	list_for_each(other, &aim->own->owners, in_own)
		if (other != aim && is_same_device(&other->record, &aim->record))
			forget(other);
}

/* What workers say */

int aim_check_form(const struct session *session, const Vb__Link__Aim *aim,
		   struct reason *violation)
{
	const size_t address_size = sizeof(((struct route *)NULL)->source);
	bool is_sound = aim->n_routes <= LINK_MAX_ROUTES && strlen(aim->device) < CONFIG_NAME_SIZE;

	for (size_t i = 0; i < aim->n_routes; i++)
		is_sound &= aim->routes[i]->source.len == address_size &&
			    aim->routes[i]->target.len == address_size;
	if (!is_sound)
		return explain(violation, EPROTO, "it described a QP's routes wrongly");
	if (session->aims.is_waiting)
		return explain(violation, EPROTO, "it did not wait for a verdict");
	/* Each supervisor before us may have died with the news of one's destruction. */
	if (!find(session, aim->qp) &&
	    session->aims.count + 1 >=
		    session->receipt.charged.of[VB__RESOURCE__QPS] + records_serial())
		return explain(violation, EPROTO, "it spoke of more QPs than it holds");
	return 0;
}

static struct aim_record record_of(const struct session *session, const Vb__Link__Aim *aim)
{
	struct aim_record record = {
		.session = session->id,
		.handle = aim->qp->handle,
		.qp_num = aim->qp->qp_num,
		.dest_qp_num = aim->dest_qp_num,
		.n_routes = (uint8_t)aim->n_routes,
	};

	snprintf(record.device, sizeof(record.device), "%s", aim->device);
	for (size_t i = 0; i < aim->n_routes; i++) {
		struct route *route = &record.routes[i];

		memcpy(route->source, aim->routes[i]->source.data, sizeof(route->source));
		memcpy(route->target, aim->routes[i]->target.data, sizeof(route->target));
		route->is_loopback = aim->routes[i]->is_loopback;
	}
	return record;
}

/* A QP that has a route when we first hear of it was made under an older supervisor. */
static void set_times(struct aim_record *record, const struct aim *known)
{
	const uint64_t now = clock_now();

	if (known)
		record->made_at = known->record.made_at;
	else if (record->n_routes == 0)
		record->made_at = now;
	record->aimed_at = known && known->target ? known->record.aimed_at : now;
}

/* `aim` is the QP's, or an unused one. A failure changes nothing. */
static int place(struct aim *aim, struct session *session, const struct aim_record *record,
		 struct reason *reason)
{
	_cleanup_(number_putp) struct number *own = number_get(record->qp_num);
	_cleanup_(number_putp) struct number *target =
		record->n_routes > 0 ? number_get(record->dest_qp_num) : NULL;
	int r;

	if (!aim || !own || (record->n_routes > 0 && !target))
		return explain_no_memory(reason);
	r = target ? check_target(session, record, target, reason) : 0;
	if (r < 0)
		return r;
	r = slots_write(&records, aim->slot, record);
	if (r < 0)
		return explain(reason, -r,
			       "verbsd cannot keep a record of the QP: %s; tell its operator",
			       strerror(-r));

	if (!aim->session)
		enlist(aim, session, TAKE_PTR(own));
	set_record(aim, record, TAKE_PTR(target));
	forget_namesakes(aim);
	session->aims.awaited = aim;
	stop_rivals(aim);
	return 0;
}

int aim_request(struct session *session, const Vb__Link__Aim *request, struct refusal *refusal)
{
	struct aim_record record = record_of(session, request);
	struct aim *known = find(session, request->qp);
	int r;

	set_times(&record, known);
	*refusal = (struct refusal){};
	r = place(known ?: find_unused(), session, &record, &refusal->reason);
	refusal->error = -r;
	session->aims.is_waiting = r == 0;
	return r;
}

void aim_note_stopped(struct session *session, const Vb__Link__Stopped *stopped)
{
	struct aim *aim = find(session, stopped->qp);

	if (!aim)
		return;
	if (stopped->is_destroyed) {
		forget(aim);
		return;
	}
	aim->record.n_routes = 0;
	(void)slots_write(&records, aim->slot, &aim->record);
	leave_target(aim);
}

void aim_note_disconnected(struct session *session, const Vb__Link__QpName *qp)
{
	struct aim *aim = find(session, qp);

	if (!aim)
		return;
	aim->record.is_disconnected = true;
	(void)slots_write(&records, aim->slot, &aim->record);
}

/* What workers are told */

bool aims_verdict_is_due(const struct session *session)
{
	const struct aim *aim = session->aims.awaited, *other;

	if (aim && aim->target) {
		list_for_each(other, &aim->own->senders, in_target)
			if (is_intruder(other, aim))
				return false;
		list_for_each(other, &aim->target->senders, in_target)
			if (other->is_stopping && must_yield(other, aim))
				return false;
	}
	return session->aims.is_waiting;
}

void aims_grant(struct session *session)
{
	session->aims.is_waiting = false;
	session->aims.awaited = NULL;
}

bool aims_stop_is_due(const struct session *session)
{
	return !list_is_empty(&session->aims.to_stop);
}

void aims_take_stop(struct session *session, Vb__Link__QpName *qp)
{
	struct aim *aim = container_of(session->aims.to_stop.next, struct aim, in_to_stop);

	list_remove(&aim->in_to_stop);
	qp->handle = aim->record.handle;
	qp->qp_num = aim->record.qp_num;
}

/* Sessions that come and go */

static void free_unused(void)
{
	struct aim *aim;

	list_for_each(aim, &unused, in_session)
		free(aim);
	list_init(&unused);
	n_slots = 0;
}

static void drop_all_if_none_is_left(void)
{
	if (numbers)
		return;
	free_unused();
	slots_drop(&records);
}

void aims_release(struct session *session)
{
	struct aim *aim;

	list_for_each(aim, &session->aims.all, in_session)
		forget(aim);
	drop_all_if_none_is_left();
}

void aims_free(struct session *session)
{
	struct aim *aim;

	list_for_each(aim, &session->aims.all, in_session) {
		/* The QP is still there, so nobody may be told that it has stopped. */
		aim->is_stopping = false;
		list_remove(&aim->in_to_stop);
		delist(aim);
	}
}

static int recall(const struct sessions *sessions, const struct aim_record *record)
{
	struct session *session = session_find(sessions, record->session);
	_cleanup_(number_putp) struct number *own = number_get(record->qp_num);
	_cleanup_(number_putp) struct number *target = number_get(record->dest_qp_num);
	struct aim *aim = add_unused();

	if (!aim || !own || !target)
		return -ENOMEM;
	if (!session)
		return slots_write(&records, aim->slot, &(const struct aim_record){});
	enlist(aim, session, TAKE_PTR(own));
	set_record(aim, record, record->n_routes > 0 ? TAKE_PTR(target) : NULL);
	return 0;
}

int aims_resume(const struct sessions *sessions)
{
	struct aim_record record;
	int r = 0;

	slots_open(&records);
	while (r == 0 && slots_read(&records, n_slots, &record))
		r = recall(sessions, &record);
	drop_all_if_none_is_left();
	return r;
}

void aims_close(void)
{
	free_unused();
	slots_close(&records);
}
