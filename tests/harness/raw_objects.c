/* SPDX-License-Identifier: MIT */
/* Makes a raw client's objects, and works their rings. */
#include "tests/harness/raw_objects.h"

#include <poll.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/mman.h>

#include "base/cleanup.h"
#include "proto/cm.h"
#include "proto/transport.h"
#include "tests/harness/expect.h"

int raw_memfd(size_t size, int seals)
{
	const int fd = memfd_create("raw", MFD_CLOEXEC | MFD_ALLOW_SEALING);

	ck_assert_int_ge(fd, 0);
	ck_assert_int_eq(ftruncate(fd, (off_t)size), 0);
	ck_assert_int_eq(fcntl(fd, F_ADD_SEALS, seals), 0);
	return fd;
}

/* Makes a request that takes a memfd, and returns our mapping of that. */
static void *call_with_memory(struct raw *raw, void *body, size_t size)
{
	const size_t pages = align_up(size, (uint64_t)getpagesize());
	_cleanup_(closep) int fd = raw_memfd(pages, RAW_SEALS);
	void *memory = mmap(NULL, pages, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	ck_assert_ptr_ne(memory, MAP_FAILED);
	raw_call(raw, body, fd);
	return memory;
}

static int take_answer_fd(struct raw *raw, size_t index)
{
	ck_assert_uint_lt(index, raw->frame.n_fds);
	return take_fd(&raw->frame.fds[index]);
}

static uint32_t create(struct raw *raw, void *body)
{
	return raw_call(raw, body, -1)->created->handle;
}

static struct raw_ring make_ring(struct raw *raw, void *body)
{
	struct raw_ring ring = { call_with_memory(raw, body, sizeof(struct submission_ring)) };

	ring.doorbell = take_answer_fd(raw, 0);
	return ring;
}

static struct raw_cq make_cq(struct raw *raw, Vb__CreateCq *request)
{
	struct raw_cq cq = {};

	request->entries = RAW_CQ_ENTRIES;
	cq.shared = call_with_memory(raw, request, completion_ring_size(RAW_CQ_ENTRIES));
	cq.handle = raw->reply->cq->handle;
	return cq;
}

struct raw_qp raw_make_qp(struct raw *raw, uint32_t pd, const struct raw_cq *cq,
			  enum ibv_qp_type type)
{
	Vb__QpCap *cap = RAW_MESSAGE(
		QpCap, qp_cap, RAW_SET(max_send_wr, RAW_DEPTH), RAW_SET(max_recv_wr, RAW_DEPTH),
		RAW_SET(max_send_sge, RAW_MAX_SGE), RAW_SET(max_recv_sge, RAW_MAX_SGE));
	Vb__CreateQp *request =
		RAW_MESSAGE(CreateQp, create_qp, .pd = pd, .type = type, .send_cq = cq->handle,
			    .recv_cq = cq->handle, .cap = cap);
	const Vb__Qp *qp = raw_call(raw, request, -1)->qp;

	return (struct raw_qp){ qp->handle, qp->qp_num };
}

Vb__AhAttr raw_own_address(const struct raw_objects *objects)
{
	return *RAW_MESSAGE(AhAttr, ah_attr, RAW_SET(is_global, 1), RAW_SET(port_num, 1),
			    RAW_SET(hop_limit, 1), RAW_SET(sgid_index, objects->gid_index),
			    RAW_SET(sl, objects->service_level),
			    RAW_SET(traffic_class, objects->traffic_class), .has_dgid = 1,
			    .dgid = { sizeof(objects->gid), (uint8_t *)objects->gid });
}

Vb__ModifyQp *raw_connection(struct raw_connection *c, const struct raw_objects *objects,
			     const struct raw_qp *qp, const struct raw_qp *peer)
{
	static const uint32_t masks[] = {
		IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS,
		IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
			IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER,
		IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
			IBV_QP_MAX_QP_RD_ATOMIC,
	};

	c->address = raw_own_address(objects);
	for (uint32_t i = 0; i < ARRAY_SIZE(c->steps); i++) {
		c->attrs[i] = *RAW_MESSAGE(
			QpAttr, qp_attr, RAW_SET(qp_state, IBV_QPS_INIT + i), RAW_SET(port_num, 1),
			RAW_SET(qp_access_flags, REMOTE_ACCESS), RAW_SET(qkey, RAW_QKEY),
			.ah_attr = &c->address, RAW_SET(path_mtu, IBV_MTU_1024),
			RAW_SET(dest_qp_num, peer->number), RAW_SET(max_dest_rd_atomic, 1),
			RAW_SET(max_rd_atomic, 1), RAW_SET(min_rnr_timer, 12), RAW_SET(timeout, 14),
			RAW_SET(retry_cnt, 7), RAW_SET(rnr_retry, 7));
		c->steps[i] = *RAW_MESSAGE(ModifyQp__Step, modify_qp__step, .attr = &c->attrs[i],
					   .mask = IBV_QP_STATE | masks[i]);
		c->step_list[i] = &c->steps[i];
	}
	c->request = *RAW_MESSAGE(ModifyQp, modify_qp, .qp = qp->handle,
				  .n_steps = ARRAY_SIZE(c->steps), .steps = c->step_list);
	return &c->request;
}

void raw_add_alternate_path(struct raw_connection *c, size_t step, Vb__AhAttr *path)
{
	c->steps[step].mask |= IBV_QP_ALT_PATH;
	c->attrs[step].alt_ah_attr = path;
	c->attrs[step].has_alt_port_num = true;
	c->attrs[step].alt_port_num = path->port_num;
}

static void connect_rc(struct raw *raw, const struct raw_objects *objects, const struct raw_qp *qp,
		       const struct raw_qp *peer)
{
	struct raw_connection connection;

	raw_call(raw, raw_connection(&connection, objects, qp, peer), -1);
}

Vb__ModifyQp *raw_move(struct raw_connection *c, const struct raw_qp *qp, enum ibv_qp_state state)
{
	c->attrs[0] = *RAW_MESSAGE(QpAttr, qp_attr, RAW_SET(qp_state, state));
	c->steps[0] = *RAW_MESSAGE(ModifyQp__Step, modify_qp__step, .attr = &c->attrs[0],
				   .mask = IBV_QP_STATE);
	c->step_list[0] = &c->steps[0];
	c->request = *RAW_MESSAGE(ModifyQp, modify_qp, .qp = qp->handle, .n_steps = 1,
				  .steps = c->step_list);
	return &c->request;
}

void raw_reset_qp(struct raw *raw, const struct raw_qp *qp)
{
	struct raw_connection connection;

	raw_call(raw, raw_move(&connection, qp, IBV_QPS_RESET), -1);
}

void raw_reconnect(struct raw *raw, const struct raw_objects *objects)
{
	raw_reset_qp(raw, &objects->rc);
	raw_reset_qp(raw, &objects->peer);
	connect_rc(raw, objects, &objects->rc, &objects->peer);
	connect_rc(raw, objects, &objects->peer, &objects->rc);
}

static void start_ud(struct raw *raw, const struct raw_objects *objects)
{
	struct raw_connection connection;

	raw_connection(&connection, objects, &objects->ud, &objects->ud);
	connection.steps[0].mask = IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY;
	connection.steps[1].mask = IBV_QP_STATE;
	connection.steps[2].mask = IBV_QP_STATE | IBV_QP_SQ_PSN;
	raw_call(raw, &connection.request, -1);
}

static void make_context(struct raw *raw, const char *device, struct raw_objects *o)
{
	const Vb__Port *port;

	o->ring = make_ring(raw, RAW_MESSAGE(OpenDevice, open_device, .name = (char *)device));
	o->async_fd = take_answer_fd(raw, 1);
	o->context = raw->reply->context->handle;
	o->has_windows = raw->reply->context->attr->max_mw > 0;
	o->pd = create(raw, RAW_MESSAGE(AllocPd, alloc_pd, .context = o->context));

	port = raw_call(raw, RAW_MESSAGE(QueryPort, query_port, .context = o->context), -1)->port;
	ck_assert_uint_gt(port->n_gids, 0);
	o->gid_index = port->gids[port->n_gids - 1]->gid_index;
	memcpy(o->gid, port->gids[port->n_gids - 1]->gid.data, sizeof(o->gid));
	o->service_level = port->service_level;
	o->traffic_class = port->traffic_class;
}

static void make_memory(struct raw *raw, struct raw_objects *o)
{
	Vb__MapBuffer *map = RAW_MESSAGE(MapBuffer, map_buffer, .address = RAW_ADDRESS,
					 .length = RAW_BUFFER_SIZE);
	Vb__RegMr *reg = RAW_MESSAGE(
		RegMr, reg_mr, .pd = o->pd, .address = RAW_ADDRESS, .length = RAW_MR_SIZE,
		.access = IBV_ACCESS_LOCAL_WRITE | REMOTE_ACCESS | IBV_ACCESS_MW_BIND);

	o->data = call_with_memory(raw, map, RAW_BUFFER_SIZE);
	o->buffer = raw->reply->created->handle;
	o->mr = raw_call(raw, reg, -1)->mr->handle;
	o->lkey = raw->reply->mr->lkey;
	o->rkey = raw->reply->mr->rkey;

	reg->access = IBV_ACCESS_ON_DEMAND;
	o->odp_mr = raw_call(raw, reg, -1)->mr->handle;
	o->odp_lkey = raw->reply->mr->lkey;

	if (!o->has_windows)
		return;
	raw_call(raw, RAW_MESSAGE(AllocMw, alloc_mw, .pd = o->pd, .type = IBV_MW_TYPE_2), -1);
	o->mw = raw->reply->mw->handle;
	o->mw_rkey = raw->reply->mw->rkey;
}

static void make_queues(struct raw *raw, struct raw_objects *o)
{
	Vb__SrqAttr *srq = RAW_MESSAGE(SrqAttr, srq_attr, RAW_SET(max_wr, RAW_DEPTH),
				       RAW_SET(max_sge, RAW_MAX_SGE));
	Vb__AhAttr address = raw_own_address(o);

	o->channel = create(raw, RAW_MESSAGE(CreateChannel, create_channel, .context = o->context));
	o->channel_fd = take_answer_fd(raw, 0);
	o->cq = make_cq(raw, RAW_MESSAGE(CreateCq, create_cq, .context = o->context,
					 RAW_SET(channel, o->channel)));
	o->srq = create(raw, RAW_MESSAGE(CreateSrq, create_srq, .pd = o->pd, .attr = srq));
	o->ah = create(raw, RAW_MESSAGE(CreateAh, create_ah, .pd = o->pd, .attr = &address));

	o->rc = raw_make_qp(raw, o->pd, &o->cq, IBV_QPT_RC);
	o->peer = raw_make_qp(raw, o->pd, &o->cq, IBV_QPT_RC);
	o->fresh = raw_make_qp(raw, o->pd, &o->cq, IBV_QPT_RC);
	o->ud = raw_make_qp(raw, o->pd, &o->cq, IBV_QPT_UD);
	raw_reconnect(raw, o);
	start_ud(raw, o);
}

static void make_domain(struct raw *raw, struct raw_objects *o)
{
	o->domain_ring = make_ring(raw, RAW_MESSAGE(AllocTd, alloc_td, .context = o->context));
	o->td = raw->reply->created->handle;
	o->domain = create(raw, RAW_MESSAGE(AllocParentDomain, alloc_parent_domain, .pd = o->pd,
					    RAW_SET(td, o->td)));
	o->domain_cq = make_cq(raw, RAW_MESSAGE(CreateCq, create_cq, .context = o->context,
						RAW_SET(domain, o->domain)));
	o->domain_rc = raw_make_qp(raw, o->domain, &o->domain_cq, IBV_QPT_RC);
	connect_rc(raw, o, &o->domain_rc, &o->domain_rc);
}

struct raw_objects raw_make_objects(struct raw *raw)
{
	struct raw_objects objects = {};

	make_context(raw, "soft0", &objects);
	make_memory(raw, &objects);
	make_queues(raw, &objects);
	make_domain(raw, &objects);
	return objects;
}

void raw_add_cm_objects(struct raw *raw, struct raw_objects *o)
{
	o->cm_channel = create(raw, RAW_MESSAGE(CreateCmChannel, create_cm_channel));
	o->cm_id = create(raw, RAW_MESSAGE(CreateCmId, create_cm_id, .channel = o->cm_channel,
					   .port_space = CM_SPACE_TCP));
}

struct raw_objects raw_make_few_objects(struct raw *raw, const char *device)
{
	struct raw_objects o = { .channel_fd = -1, .domain_ring.doorbell = -1 };
	struct raw_connection connection;
	Vb__ModifyQp *steps;

	make_context(raw, device, &o);
	o.cq = make_cq(raw, RAW_MESSAGE(CreateCq, create_cq, .context = o.context));
	o.rc = raw_make_qp(raw, o.pd, &o.cq, IBV_QPT_RC);
	steps = raw_connection(&connection, &o, &o.rc, &o.rc);
	steps->n_steps = 1;
	raw_call(raw, steps, -1);
	return o;
}

void raw_drop_rings(struct raw_objects *o)
{
	munmap(o->ring.shared, sizeof(struct submission_ring));
	munmap(o->cq.shared, completion_ring_size(RAW_CQ_ENTRIES));
	if (o->td) {
		munmap(o->domain_ring.shared, sizeof(struct submission_ring));
		munmap(o->domain_cq.shared, completion_ring_size(RAW_CQ_ENTRIES));
	}
	closep(&o->ring.doorbell);
	closep(&o->domain_ring.doorbell);
	closep(&o->async_fd);
	closep(&o->channel_fd);
}

static void renew_cq(struct raw *raw, struct raw_cq *cq)
{
	cq->shared = call_with_memory(raw, RAW_MESSAGE(RenewCq, renew_cq, .cq = cq->handle),
				      completion_ring_size(RAW_CQ_ENTRIES));
	cq->position = 0;
}

void raw_renew_rings(struct raw *raw, struct raw_objects *o)
{
	raw_drop_rings(o);
	o->ring = make_ring(raw, RAW_MESSAGE(RenewContext, renew_context, .context = o->context));
	o->async_fd = take_answer_fd(raw, 1);
	o->domain_ring = make_ring(raw, RAW_MESSAGE(RenewTd, renew_td, .td = o->td));
	renew_cq(raw, &o->cq);
	renew_cq(raw, &o->domain_cq);
}

void raw_destroy_objects(struct raw *raw, const struct raw_objects *o)
{
	const struct {
		Vb__Kind kind;
		uint32_t handles[6]; /* Up to a 0. */
	} order[] = {
		{ VB__KIND__KIND_CM_ID, { o->cm_id } },
		{ VB__KIND__KIND_CM_CHANNEL, { o->cm_channel } },
		{ VB__KIND__KIND_QP,
		  { o->rc.handle, o->peer.handle, o->ud.handle, o->fresh.handle,
		    o->domain_rc.handle } },
		{ VB__KIND__KIND_AH, { o->ah } },
		{ VB__KIND__KIND_MW, { o->mw } },
		{ VB__KIND__KIND_SRQ, { o->srq } },
		{ VB__KIND__KIND_CQ, { o->cq.handle, o->domain_cq.handle } },
		{ VB__KIND__KIND_CHANNEL, { o->channel } },
		{ VB__KIND__KIND_MR, { o->mr, o->odp_mr } },
		{ VB__KIND__KIND_BUFFER, { o->buffer } },
		{ VB__KIND__KIND_PD, { o->domain, o->pd } },
		{ VB__KIND__KIND_TD, { o->td } },
		{ VB__KIND__KIND_CONTEXT, { o->context } },
	};

	for (size_t i = 0; i < ARRAY_SIZE(order); i++)
		for (const uint32_t *handle = order[i].handles; *handle; handle++)
			raw_call(raw,
				 RAW_MESSAGE(Destroy, destroy, .kind = order[i].kind,
					     .handle = *handle),
				 -1);
}

void raw_ring_doorbell(const struct raw_ring *ring)
{
	ck_assert_int_eq(eventfd_write(ring->doorbell, 1), 0);
}

struct submission raw_bind(const struct raw_objects *o, const struct raw_qp *qp)
{
	return (struct submission){ .queue = qp->handle,
				    .kind = SUBMIT_SEND,
				    .opcode = IBV_WR_BIND_MW,
				    .flags = IBV_SEND_SIGNALED,
				    .rkey = o->mw_rkey,
				    .imm_data = ibv_inc_rkey(o->mw_rkey),
				    .remote_addr = RAW_ADDRESS,
				    .bind_length = RAW_MR_SIZE,
				    .bind = { o->lkey, IBV_ACCESS_REMOTE_WRITE } };
}

void raw_push(struct raw_ring *ring, const struct submission *head, const void *payload,
	      size_t size)
{
	struct submission_slot *slots = ring->shared->slots;
	const uint32_t first = ring->position++;
	size_t done = MIN(size, SUBMISSION_HEAD_PAYLOAD);

	slots[first % SUBMISSION_SLOTS].head = *head;
	if (size > 0)
		memcpy(slots[first % SUBMISSION_SLOTS].head.payload, payload, done);
	for (; done < size; done += SUBMISSION_TAIL_PAYLOAD) {
		struct submission_slot *slot = &slots[ring->position++ % SUBMISSION_SLOTS];

		memcpy(slot->tail, (const uint8_t *)payload + done,
		       MIN(size - done, SUBMISSION_TAIL_PAYLOAD));
		slot->sequence = ring->position;
	}
	slots[first % SUBMISSION_SLOTS].sequence = first + 1;
}

void raw_submit(struct raw_ring *ring, const struct submission *head, const void *payload,
		size_t size)
{
	raw_push(ring, head, payload, size);
	if (atomic_exchange(&ring->shared->sleeping, 0))
		raw_ring_doorbell(ring);
}

struct completion raw_reap(struct raw *raw, struct raw_cq *cq)
{
	const struct completion_slot *slot = &cq->shared->slots[cq->position % RAW_CQ_ENTRIES];
	struct patience patience = {};
	struct completion completion;

	while (slot->sequence != cq->position + 1) {
		if (poll(&(struct pollfd){ raw->socket, POLLIN }, 1, 0) > 0) {
			raw_receive(raw);
			ck_abort_msg("the session ended before a completion: %s", raw->reason);
		}
		patience_wait(&patience, "a completion");
	}
	completion = slot->completion;
	cq->shared->consumed = ++cq->position;
	return completion;
}
