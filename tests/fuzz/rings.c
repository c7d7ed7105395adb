/* SPDX-License-Identifier: MIT */
/*
 * Fuzzes the worker's rings. The input posts to connected QPs of each type, spoils slots, writes
 * over shared memory, changes or destroys what the work in flight depends on, and attaches again.
 */
#include <string.h>

#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/host.h"
#include "tests/fuzz/input.h"
#include "tests/fuzz/rig.h"
#include "tests/fuzz/visit.h"

#define MAX_STEPS 256
static_assert(MAX_STEPS <= ACCOUNT_MAX_SENDS, "each step may be a send");

/* Posting has more than its share. */
enum step {
	SEND,
	RECEIVE = SEND + 5,
	REPEAT = RECEIVE + 3,
	SETTLE,
	MOVE,
	RECONNECT,
	DESTROY,
	ARM,
	THROTTLE,
	COME_BACK,
	SCRIBBLE,
	STEPS,
};

/* Of a post. The low bits are its ibv_send_flags. */
enum manner {
	/* With no doorbell, so that it is taken along with others, or by a request. */
	QUIET = 0x10,
	/* All three of these. A byte is changed, and it is posted even if it breaks a rule. */
	SPOILT = 0xe0,
};

struct post {
	const struct rig_queue *queue;
	struct submission head;
	union {
		struct ibv_sge sges[RING_MAX_INLINE / sizeof(struct ibv_sge)];
		uint8_t bytes[RING_MAX_INLINE];
	};
};

void fuzz_start(void)
{
	visits_start();
}

/* Mostly small. Else around the MR's end, or around a power of two. */
static uint64_t take_extent(struct input *input)
{
	const uint8_t byte = take_byte(input);

	if (byte < 0xc0)
		return byte * sizeof(uint64_t);
	return byte < 0xe0 ? RAW_MR_SIZE + 4 - (byte - 0xc0) : take_edge(input);
}

static uint32_t take_key(struct input *input)
{
	const uint8_t byte = take_byte(input);

	return rig.keys[byte < 0x80 ? WRITABLE : byte % KEYS];
}

static void take_sges(struct post *post, struct input *input)
{
	const uint8_t byte = take_byte(input);

	post->head.count = byte < 0xf0 ? byte % (RAW_MAX_SGE + 1) : 2 * (byte - 0xf0) + 2;
	for (size_t i = 0; i < post->head.count; i++) {
		post->sges[i].lkey = take_key(input);
		post->sges[i].addr = RAW_ADDRESS + take_extent(input);
		post->sges[i].length = (uint32_t)take_extent(input);
	}
}

static void take_target(struct post *post, enum ibv_qp_type type, struct input *input)
{
	struct submission *head = &post->head;

	if (type == IBV_QPT_UD) {
		const uint8_t byte = take_byte(input);

		head->ah = objects.ah;
		head->ud.remote_qpn = byte & 1 ? rig.queues[take_choice(input, QUEUES)].qp.number
					       : objects.ud.number;
		head->ud.remote_qkey = byte & 2 ? (uint32_t)take_edge(input) : RAW_QKEY;
	} else {
		head->rkey = take_key(input);
		head->remote_addr = RAW_ADDRESS + take_extent(input);
	}
}

/* Whether the library might post it. Without this, few inputs would live past their first steps. */
static bool is_proper(const struct post *post)
{
	const struct rig_queue *queue = post->queue;
	const struct account *account = &queue->account;
	const struct submission *head = &post->head;
	const bool is_inline = head->flags & IBV_SEND_INLINE;

	if (!account->handle || head->count > (is_inline ? queue->max_inline_data : queue->max_sge))
		return false;
	if (head->kind != SUBMIT_SEND)
		return queue != &rig.queues[WITH_SRQ] && queue->state != IBV_QPS_RESET &&
		       head->tag < RAW_DEPTH;
	if (opcode_is_atomic(head->opcode) &&
	    (head->count != 1 || post->sges[0].length != 8 || head->remote_addr % 8 != 0))
		return false;
	return qp_state_takes_sends(queue->state) && account->posted - account->retired < RAW_DEPTH &&
	       !(is_inline && opcode_fetches(head->opcode));
}

static void submit(struct post *post, uint8_t manner, struct input *input)
{
	if ((manner & SPOILT) == SPOILT) {
		const size_t place = take_choice(input, 2 * sizeof(post->head));
		uint8_t *byte = place < sizeof(post->head)
					? (uint8_t *)&post->head + place
					: post->bytes + place - sizeof(post->head);

		*byte ^= take_byte(input);
	} else if (!is_proper(post)) {
		return;
	}
	if (manner & QUIET)
		post->queue->ring->shared->sleeping = 0;
	rig_submit(post->queue->ring, &post->head, post->bytes);
}

static void take_send(struct post *post, struct input *input)
{
	const struct rig_queue *queue = &rig.queues[take_choice(input, SRQ)];
	const uint8_t manner = take_byte(input);
	uint8_t opcode = take_choice(input, IBV_WR_ATOMIC_FETCH_AND_ADD + 1);

	if (!(opcodes_of_qp_type(queue->type) & 1U << opcode))
		opcode = IBV_WR_SEND;
	*post = (struct post){ queue,
			       { .queue = queue->qp.handle,
				 .kind = SUBMIT_SEND,
				 .opcode = opcode,
				 .flags = manner & SUBMISSION_SEND_FLAGS } };
	take_target(post, queue->type, input);
	if (manner & IBV_SEND_INLINE)
		post->head.count = (uint16_t)take_extent(input);
	else
		take_sges(post, input);
	submit(post, manner, input);
}

static void take_receive(struct post *post, struct input *input)
{
	const enum queue_name name = take_choice(input, QUEUES);
	const struct rig_queue *queue = &rig.queues[name];
	const uint8_t manner = take_byte(input);

	*post = (struct post){ queue,
			       { .queue = queue->qp.handle,
				 .kind = name == SRQ ? SUBMIT_SRQ_RECV : SUBMIT_RECV,
				 .tag = account_free_tag(&queue->account) } };
	take_sges(post, input);
	submit(post, manner, input);
}

/* Fills queues and CQs at the price of two bytes. Returns how many steps that was. */
static int repeat(struct post *post, int most, struct input *input)
{
	const int wanted = (int)take_choice(input, RAW_DEPTH + 1), count = MIN(wanted, most);

	for (int i = 0; post->queue && i < count && !rig.has_ended; i++) {
		if (post->head.kind != SUBMIT_SEND)
			post->head.tag = account_free_tag(&post->queue->account);
		submit(post, QUIET, input);
	}
	return count;
}

static void destroy(struct input *input)
{
	const unsigned int choice = take_choice(input, QUEUES + NO_KEY + 2);
	Vb__Destroy *request =
		RAW_MESSAGE(Destroy, destroy, .kind = VB__KIND__KIND_AH, .handle = objects.ah);

	if (choice < QUEUES) {
		rig_destroy(choice);
	} else if (choice < QUEUES + NO_KEY) {
		request->kind = VB__KIND__KIND_MR;
		request->handle = rig.mrs[choice - QUEUES];
		rig_try(request);
	} else if (choice == QUEUES + NO_KEY) {
		rig_try(request);
	} else {
		request->kind = VB__KIND__KIND_MR;
		for (enum key_name name = 0; name < NO_KEY; name++) {
			request->handle = rig.mrs[name];
			rig_try(request);
		}
		request->kind = VB__KIND__KIND_BUFFER;
		request->handle = objects.buffer;
		rig_try(request);
	}
}

static void arm(struct input *input)
{
	const uint8_t byte = take_byte(input);
	Vb__SrqAttr *limit = RAW_MESSAGE(SrqAttr, srq_attr, RAW_SET(srq_limit, byte >> 4));

	objects.cq.shared->armed = byte & (ARMED_ANY | ARMED_SOLICITED);
	if (limit->srq_limit > 0)
		rig_try(RAW_MESSAGE(ModifySrq, modify_srq, .srq = objects.srq, .attr = limit,
				    .mask = IBV_SRQ_LIMIT));
}

static void scribble(struct input *input)
{
	struct submission_ring *ring = objects.ring.shared;
	struct completion_ring *cq = objects.cq.shared;
	struct submission_slot *next = &ring->slots[objects.ring.position % SUBMISSION_SLOTS];
	_Atomic uint32_t *const words[] = {
		&ring->consumed, &ring->waiting, &next->sequence,    &cq->consumed,
		&cq->armed,	 &cq->overrun,	 &cq->unread_events, &cq->slots[0].sequence,
	};
	const unsigned int choice = take_choice(input, ARRAY_SIZE(words) + 1);

	rig.is_scribbled = true;
	if (choice < ARRAY_SIZE(words)) {
		*words[choice] = (uint32_t)take_edge(input);
	} else {
		/* A whole slot of the input's, for a queue that exists. */
		take_bytes(input, next->tail, sizeof(next->tail));
		next->head.queue = rig.queues[next->head.queue % QUEUES].qp.handle;
		next->sequence = ++objects.ring.position;
	}
	raw_ring_doorbell(&objects.ring);
}

static void take_other_step(enum step step, struct input *input)
{
	unsigned int kept_queues;
	enum queue_name name;

	switch (step) {
	case SETTLE:
		rig_settle();
		break;
	case MOVE:
		name = take_choice(input, SRQ);
		rig_move(name, take_choice(input, IBV_QPS_ERR + 1));
		break;
	case RECONNECT:
		rig_reconnect(take_choice(input, SRQ));
		break;
	case DESTROY:
		destroy(input);
		break;
	case ARM:
		arm(input);
		break;
	case THROTTLE:
		host_throttle();
		break;
	case COME_BACK:
		kept_queues = take_byte(input);
		rig_come_back(kept_queues, take_byte(input));
		break;
	default:
		scribble(input);
	}
}

void fuzz_one(const uint8_t *data, size_t size)
{
	struct input input = { data, size };
	struct post post = {};

	rig_begin();
	for (int left = MAX_STEPS; left > 0 && input.left > 0 && !rig.has_ended; left--) {
		const enum step step = take_choice(&input, STEPS);

		if (step < RECEIVE)
			take_send(&post, &input);
		else if (step < REPEAT)
			take_receive(&post, &input);
		else if (step == REPEAT)
			left -= repeat(&post, left - 1, &input);
		else
			take_other_step(step, &input);
	}
	rig_end();
}

/* Seeds. Offsets and lengths count 8 bytes. */

#define KEY(name) (0x84 + (name))
#define SGE(key, offset, length) KEY(key), offset, length
#define RECV(queue, key) RECEIVE, queue, QUIET, 1, SGE(key, 0, 150)
#define POST(queue, opcode, key, length) \
	SEND, queue, IBV_SEND_SIGNALED, IBV_WR_##opcode, 0, 8, 1, SGE(key, 1, length)
#define DATAGRAM(key) SEND, UD, IBV_SEND_SIGNALED, IBV_WR_SEND, 0, 1, SGE(key, 1, 4)
#define SEED(name, ...) take(name, (uint8_t[]){ __VA_ARGS__ }, sizeof((uint8_t[]){ __VA_ARGS__ }))

static_assert(KEY(0) % KEYS == 0, "see take_key()");

void fuzz_seeds(seed_fn *take)
{
	SEED("send", ARM, ARMED_ANY, RECV(PEER, WRITABLE), POST(RC, SEND_WITH_IMM, READ_ONLY, 140));
	SEED("write", RECV(PEER, NO_KEY), POST(RC, RDMA_WRITE_WITH_IMM, UNDER_IMPLICIT, 4));
	SEED("fetch", POST(IN_DOMAIN, RDMA_READ, WRITABLE, 140),
	     POST(RC, ATOMIC_CMP_AND_SWP, WRITABLE, 1),
	     POST(RC, ATOMIC_FETCH_AND_ADD, WRITABLE, 1));
	SEED("datagram", RECV(UD, WRITABLE), DATAGRAM(WRITABLE), DATAGRAM(NO_KEY));
	SEED("inline", RECV(UC, WRITABLE), SEND, UC, IBV_SEND_INLINE, IBV_WR_SEND, 0, 0, 20);
	SEED("srq", RECV(SRQ, WRITABLE), REPEAT, 2, ARM, 0x20, POST(WITH_SRQ, SEND, WRITABLE, 2),
	     REPEAT, 2, DESTROY, WITH_SRQ);
	SEED("bad-keys", POST(RC, RDMA_WRITE, OF_OTHER_PD, 1), REPEAT, 3, RECONNECT, RC,
	     RECV(IN_DOMAIN, IMPLICIT), POST(IN_DOMAIN, SEND, WRITABLE, 1));
	SEED("not-ready", RECONNECT, RC, POST(RC, SEND, WRITABLE, 1), SETTLE);
	SEED("throttled", THROTTLE, DATAGRAM(WRITABLE), POST(RC, RDMA_WRITE, WRITABLE, 1), REPEAT,
	     8, DESTROY, QUEUES + NO_KEY, MOVE, RC, IBV_QPS_SQD);
	SEED("overrun", RECV(PEER, WRITABLE), REPEAT, 15, POST(RC, SEND, WRITABLE, 1), REPEAT, 15,
	     RECV(UC, WRITABLE), REPEAT, 15, POST(UC, SEND, WRITABLE, 1), REPEAT, 15,
	     DATAGRAM(WRITABLE), REPEAT, 15, MOVE, RC, IBV_QPS_ERR);
	SEED("freed-buffer", RECV(PEER, WRITABLE), DESTROY, QUEUES + NO_KEY + 1,
	     POST(RC, SEND, WRITABLE, 0));
	SEED("held", RECV(PEER, WRITABLE), REPEAT, 3, RECV(SRQ, UNDER_IMPLICIT),
	     POST(RC, SEND, WRITABLE, 1), REPEAT, 5, COME_BACK, 0xff, 0xff, RECV(PEER, WRITABLE),
	     POST(RC, RDMA_WRITE, WRITABLE, 1), REPEAT, 15);
	SEED("spoilt", RECEIVE, RC, SPOILT, 0, offsetof(struct submission, kind), 1);
	SEED("scribbled", SCRIBBLE, 3, 200, POST(RC, RDMA_WRITE, WRITABLE, 1), SCRIBBLE, 8, RC, 0,
	     0, 0, SUBMIT_SEND);
}
