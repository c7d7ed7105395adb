/* SPDX-License-Identifier: MIT */
#include "daemon/worker/core/link.h"

#include <stdarg.h>
#include <stdio.h>
#include <sys/socket.h>

#include "base/cleanup.h"
#include "base/list.h"
#include "daemon/worker/core/end.h"
#include "daemon/worker/core/fd_reserve.h"
#include "daemon/worker/core/refusal.h"
#include "daemon/worker/core/shared.h"

#define TO_SUPERVISOR(CASE, member, body)                                      \
	(&(const Vb__Link__ToSupervisor){                                      \
		PROTOBUF_C_MESSAGE_INIT(&vb__link__to_supervisor__descriptor), \
		VB__LINK__TO_SUPERVISOR__BODY_##CASE,                          \
		{ .member = (body) } })

struct order {
	struct list in_put_off;
	struct frame frame;
};

/* What came while a request was waiting for an answer, and must not act in the middle of it. */
static struct list put_off = { &put_off, &put_off };

/* What the messages so far add up to, for a supervisor that has missed some. */
static bool is_ready, is_attached;
static const char *lost_device;

/* The serial number of a Check that has not been answered, or 0. */
static uint64_t owed_check;

/* Between an upgrade's unpacking and its restart, the supervisor is an older one. */
static atomic_bool supervisor_knows_aims;

/* A message that waits for an answer. */
struct question {
	const Vb__Link__ToSupervisor *message;
	Vb__Link__ToWorker__BodyCase answer;
	/* NULL if a Stop can wait too. */
	link_stop_handler *stop;
	void *data;
};

static void tell(const Vb__Link__ToSupervisor *message)
{
	const int r = frame_send(LINK_FD, message, NULL, 0, 0);

	if (message->body_case == VB__LINK__TO_SUPERVISOR__BODY_READY)
		is_ready = !message->ready->refusal;
	if (message->body_case == VB__LINK__TO_SUPERVISOR__BODY_DETACHED)
		is_attached = false;

	if (r == -EPIPE || r == -ECONNRESET)
		end_quietly();
	if (r < 0)
		give_up("cannot write to the supervisor: %s", frame_strerror(r));
}

static Vb__Hello agree(const Vb__Hello *offer)
{
	Vb__Hello hello = VB__HELLO__INIT;

	hello.version = MIN(offer->version, LINK_VERSION);
	supervisor_knows_aims = hello.version == LINK_VERSION;
	return hello;
}

/* Puts it in the list before `place`. */
static void put_off_order(struct frame *frame, struct list *place)
{
	struct order *order = malloc(sizeof(*order));

	if (!order)
		give_up("there is no memory for the supervisor's message");
	order->frame = frame_take(frame);
	list_append(place, &order->in_put_off);
}

static void order_free(struct order *order)
{
	list_remove(&order->in_put_off);
	frame_clear(&order->frame);
	free(order);
}

/* The next supervisor would take an answer to the last one for an offence. */
static void forget_questions(void)
{
	struct order *order;

	owed_check = 0;
	list_for_each(order, &put_off, in_put_off) {
		const Vb__Link__ToWorker *message = order->frame.message;

		if (message->body_case == VB__LINK__TO_WORKER__BODY_DESCRIBE ||
		    message->body_case == VB__LINK__TO_WORKER__BODY_CHECK)
			order_free(order);
	}
}

static void answer_resume(const Vb__Link__Resume *resume)
{
	Vb__Link__Resumed resumed = VB__LINK__RESUMED__INIT;
	Vb__Hello hello = agree(resume->hello);

	forget_questions();
	resumed.hello = &hello;
	resumed.serial = resume->serial;
	resumed.has_is_ready = resumed.is_ready = is_ready;
	resumed.has_is_attached = resumed.is_attached = is_attached;
	tell(TO_SUPERVISOR(RESUMED, resumed, &resumed));
	if (lost_device)
		link_send_lost(lost_device);
}

/* A message whose descriptor found no room even so counts, and is dealt with as having none. */
static int receive(struct frame *frame, int flags)
{
	int r;

	fd_reserve_release_one();
	r = frame_receive(LINK_FD, &vb__link__to_worker__descriptor, frame, flags);
	fd_reserve_refill();
	return r == -EMFILE && frame->message ? 0 : r;
}

/* A Resume has been answered by the time that it is returned. */
static const Vb__Link__ToWorker *hear(struct frame *frame, int flags)
{
	const int r = receive(frame, flags);
	const Vb__Link__ToWorker *message = frame->message;

	if (r == -ECONNRESET)
		end_quietly();
	if (r < 0 && r != -EAGAIN)
		give_up("cannot read from the supervisor: %s", frame_strerror(r));

	if (message && message->body_case == VB__LINK__TO_WORKER__BODY_ATTACH)
		is_attached = true;
	if (message && message->body_case == VB__LINK__TO_WORKER__BODY_RESUME)
		answer_resume(message->resume);
	return message;
}

const Vb__Link__Start *link_start(struct frame *frame)
{
	const int r = frame_receive(LINK_FD, &vb__link__to_worker__descriptor, frame, 0);
	const Vb__Link__ToWorker *message = frame->message;
	Vb__Hello hello;

	/* A Resume comes first if the supervisor died just before it would have sent the Start. */
	if (r == -ECONNRESET || (r == 0 && message->body_case == VB__LINK__TO_WORKER__BODY_RESUME))
		end_quietly();
	if (r < 0 || message->body_case != VB__LINK__TO_WORKER__BODY_START || frame->n_fds == 0) {
		(void)fputs("verbsd-worker serves one session for verbsd; run verbsd instead\n",
			    stderr);
		exit(EXIT_FAILURE);
	}

	hello = agree(message->start->hello);
	tell(TO_SUPERVISOR(HELLO, hello, &hello));
	return message->start;
}

int link_take_descriptor(struct frame *frame, Vb__Link__Descriptor role)
{
	const Vb__Link__Start *start = ((const Vb__Link__ToWorker *)frame->message)->start;

	for (size_t i = 0; i < MIN(start->n_descriptors, frame->n_fds); i++)
		if (start->descriptors[i] == role)
			return take_fd(&frame->fds[i]);
	return -1;
}

static const Vb__Link__ToWorker *ask(const struct question *question, struct frame *frame)
{
	tell(question->message);
	for (;;) {
		const Vb__Link__ToWorker *message = hear(frame, 0);

		if (message->body_case == question->answer)
			return message;
		if (message->body_case == VB__LINK__TO_WORKER__BODY_RESUME) {
			frame_clear(frame);
			tell(question->message);
			continue;
		}
		if (message->body_case == VB__LINK__TO_WORKER__BODY_STOP && question->stop) {
			question->stop(question->data, message->stop);
			frame_clear(frame);
			continue;
		}
		put_off_order(frame, &put_off);
	}
}

static int obey_verdict(const Vb__Link__Verdict *verdict)
{
	int r;

	if (!verdict->refusal)
		return 0;
	r = refuse((int)verdict->refusal->error, "%s", verdict->refusal->reason);
	last_refusal.unremarkable = true;
	return r;
}

int link_charge(const struct amounts *totals, struct amounts *tenant_use, enum surplus_terms *terms)
{
	_cleanup_(frame_clear) struct frame frame = {};
	Vb__Link__Hold hold = VB__LINK__HOLD__INIT;
	const struct question question = { TO_SUPERVISOR(HOLD, hold, &hold),
					   VB__LINK__TO_WORKER__BODY_VERDICT };
	const Vb__Link__Verdict *verdict;

	hold.amounts = (uint64_t *)totals->of;
	hold.n_amounts = RESOURCE_COUNT;
	hold.has_wants_use = hold.wants_use = tenant_use != NULL;

	verdict = ask(&question, &frame)->verdict;
	*terms = verdict->advances	   ? SURPLUS_ADVANCED
		 : verdict->allows_surplus ? SURPLUS_ALLOWED
					   : SURPLUS_FORBIDDEN;
	if (tenant_use)
		*tenant_use = amounts_from_list(verdict->tenant_use, verdict->n_tenant_use);
	return obey_verdict(verdict);
}

/* The supervisor may be holding back another worker's verdict for them, and ours for that one. */
static void obey_put_off_stops(link_stop_handler *stop, void *data)
{
	struct order *order;

	list_for_each(order, &put_off, in_put_off) {
		const Vb__Link__ToWorker *message = order->frame.message;

		if (message->body_case != VB__LINK__TO_WORKER__BODY_STOP)
			continue;
		stop(data, message->stop);
		order_free(order);
	}
}

int link_aim(Vb__Link__Aim *aim, link_stop_handler *stop, void *data)
{
	_cleanup_(frame_clear) struct frame frame = {};
	const struct question question = { TO_SUPERVISOR(AIM, aim, aim),
					   VB__LINK__TO_WORKER__BODY_VERDICT, stop, data };

	if (!supervisor_knows_aims)
		return 0;
	obey_put_off_stops(stop, data);
	return obey_verdict(ask(&question, &frame)->verdict);
}

static Vb__Link__Stopped stopped_message(Vb__Link__QpName *qp, bool is_destroyed)
{
	Vb__Link__Stopped stopped = VB__LINK__STOPPED__INIT;

	stopped.qp = qp;
	stopped.has_is_destroyed = stopped.is_destroyed = is_destroyed;
	return stopped;
}

void link_send_stopped(Vb__Link__QpName qp, bool is_destroyed)
{
	Vb__Link__Stopped stopped = stopped_message(&qp, is_destroyed);

	if (supervisor_knows_aims)
		tell(TO_SUPERVISOR(STOPPED, stopped, &stopped));
}

void link_send_disconnected(Vb__Link__QpName qp)
{
	if (supervisor_knows_aims)
		tell(TO_SUPERVISOR(DISCONNECTED, disconnected, &qp));
}

void link_offer_stopped(Vb__Link__QpName qp)
{
	Vb__Link__Stopped stopped = stopped_message(&qp, false);

	if (supervisor_knows_aims)
		(void)frame_send(LINK_FD, TO_SUPERVISOR(STOPPED, stopped, &stopped), NULL, 0,
				 MSG_DONTWAIT);
}

int link_claim(Vb__Link__Claim *claim, uint16_t *picked)
{
	_cleanup_(frame_clear) struct frame frame = {};
	const struct question question = { TO_SUPERVISOR(CLAIM, claim, claim),
					   VB__LINK__TO_WORKER__BODY_VERDICT };
	const Vb__Link__Verdict *verdict = ask(&question, &frame)->verdict;

	if (picked)
		*picked = (uint16_t)verdict->port;
	return obey_verdict(verdict);
}

int link_open(const char *path)
{
	_cleanup_(frame_clear) struct frame frame = {};
	Vb__Link__Open open = VB__LINK__OPEN__INIT;
	const struct question question = { TO_SUPERVISOR(OPEN, open, &open),
					   VB__LINK__TO_WORKER__BODY_OPENED };
	const Vb__Link__ToWorker *answer;

	open.path = (char *)path;
	answer = ask(&question, &frame);
	if (answer->opened->error)
		return -(int)answer->opened->error;
	return frame.n_fds > 0 ? take_fd(&frame.fds[0]) : -EMFILE;
}

bool link_has_put_off_orders(void)
{
	return !list_is_empty(&put_off);
}

void link_put_back(struct frame *frame)
{
	put_off_order(frame, put_off.next);
}

const Vb__Link__ToWorker *link_next_order(struct frame *frame)
{
	struct order *order;

	if (!link_has_put_off_orders())
		return hear(frame, MSG_DONTWAIT);

	order = container_of(put_off.next, struct order, in_put_off);
	list_remove(&order->in_put_off);
	*frame = order->frame;
	free(order);
	return frame->message;
}

void link_send_ready(Vb__Refusal *refusal, uint32_t object)
{
	Vb__Link__Ready ready = VB__LINK__READY__INIT;

	ready.refusal = refusal;
	ready.has_object = refusal != NULL;
	ready.object = object;
	tell(TO_SUPERVISOR(READY, ready, &ready));
}

void link_send_detached(void)
{
	Vb__Link__Detached detached = VB__LINK__DETACHED__INIT;

	tell(TO_SUPERVISOR(DETACHED, detached, &detached));
}

void link_send_lost(const char *device)
{
	Vb__Link__Lost lost = VB__LINK__LOST__INIT;

	lost_device = device;
	lost.device = (char *)device;
	tell(TO_SUPERVISOR(LOST, lost, &lost));
}

void link_send_inventory(Vb__Inventory *inventory)
{
	tell(TO_SUPERVISOR(INVENTORY, inventory, inventory));
}

void link_owe_checked(uint64_t serial)
{
	owed_check = serial;
}

void link_send_checked(void)
{
	Vb__Link__Checked checked = VB__LINK__CHECKED__INIT;

	if (owed_check == 0)
		return;
	checked.serial = owed_check;
	owed_check = 0;
	tell(TO_SUPERVISOR(CHECKED, checked, &checked));
}

void link_report_refusal(Vb__Refusal *refusal, const char *limit)
{
	Vb__Link__Refused refused = VB__LINK__REFUSED__INIT;

	refused.refusal = refusal;
	refused.limit = (char *)limit;
	/* The entry is not worth making the client wait for a supervisor that is behind. */
	(void)frame_send(LINK_FD, TO_SUPERVISOR(REFUSED, refused, &refused), NULL, 0, MSG_DONTWAIT);
}

void link_report_loss(const char *limit, const char *format, ...)
{
	Vb__Refusal refusal = VB__REFUSAL__INIT;
	char reason[2 * REASON_MAX_BYTES];
	va_list arguments;

	va_start(arguments, format);
	(void)vsnprintf(reason, sizeof(reason), format, arguments);
	va_end(arguments);
	refusal.error = EPERM;
	refusal.reason = reason;
	link_report_refusal(&refusal, limit);
}

void link_report_failure(Vb__Origin origin, int error, const char *reason)
{
	Vb__Link__Refused refused = VB__LINK__REFUSED__INIT;
	Vb__Refusal refusal = VB__REFUSAL__INIT;

	refusal.error = (uint32_t)error;
	refusal.reason = (char *)reason;
	refused.refusal = &refusal;
	refused.has_origin = true;
	refused.origin = origin;
	(void)frame_send(LINK_FD, TO_SUPERVISOR(REFUSED, refused, &refused), NULL, 0, MSG_DONTWAIT);
}

void link_log(int priority, const char *format, ...)
{
	Vb__Link__Log log = VB__LINK__LOG__INIT;
	char text[REASON_MAX_BYTES];
	va_list arguments;

	va_start(arguments, format);
	(void)vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	log.priority = (uint32_t)priority;
	log.text = text;
	(void)frame_send(LINK_FD, TO_SUPERVISOR(LOG, log, &log), NULL, 0, MSG_DONTWAIT);
}

void *link_map_page(struct frame *frame, Vb__Link__Descriptor role)
{
	_cleanup_(closep) int fd = link_take_descriptor(frame, role);
	struct shared page;

	if (shared_map(&page, fd, LINK_PAGE_BYTES, 0) < 0)
		give_up("cannot map the supervisor's page: %s", last_refusal.reason);
	return page.data;
}
