/* SPDX-License-Identifier: MIT */
/* Implicit MRs: one key for every valid address, and an error for any other. */
#include <sys/mman.h>

#include "tests/conformance/suite.h"

#define ROOM 8192
#define LENGTH 1000

enum place {
	STACK,
	HEAP,
	STATIC,
	LATER_MAPPING,
	BUFFER,
	LATER_BUFFER,
	PLACE_COUNT
};

/* Memory that cannot be used. The last can still be read. */
enum hole {
	UNMAPPED,
	NO_ACCESS,
	ENDS_UNMAPPED,
	NULL_PAGE,
	WRAPPING,
	READ_ONLY,
	HOLE_COUNT
};

static uint8_t *map(size_t size, int protection)
{
	void *data = mmap(NULL, size, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	ck_assert_ptr_ne(data, MAP_FAILED);
	return data;
}

/* Runs checked traffic in both directions with the peer's memory in that place. */
static void check_traffic_from(struct pair p, enum place place)
{
	static _Alignas(8) uint8_t global[ROOM];
	_Alignas(8) uint8_t stack[ROOM];
	_cleanup_(freep) uint8_t *heap = NULL;
	void *buffer = p.a->data;

	p.a->mr = peer_register_implicit(p.a);
	if (place == LATER_BUFFER)
		expect_ok(vb_alloc_buffer(p.a->session, ROOM, 0, &buffer));

	if (place == STACK)
		p.a->data = stack;
	else if (place == HEAP)
		p.a->data = heap = malloc(ROOM);
	else if (place == STATIC)
		p.a->data = global;
	else if (place == LATER_MAPPING)
		p.a->data = map(ROOM, PROT_READ | PROT_WRITE) + 4000;
	else
		p.a->data = buffer;
	check_traffic(p);
	p.a->data = NULL;
}

DAEMON_CASE("implicit", .skip = UNLESS_VERBSD, .tear_down = expect_release);

TEST_LOOP(rc_traffic, 0, PLACE_COUNT)
{
	check_traffic_from(PAIR(), _i);
}

TEST_LOOP(ud_traffic, 0, PLACE_COUNT)
{
	check_traffic_from(PAIR(.type = IBV_QPT_UD), _i);
}

TEST_LOOP(traffic_through_an_srq_in_a_thread_domain, 0, PLACE_COUNT)
{
	check_traffic_from(PAIR(.thread_domain = true, .srq_depth = 4), _i);
}

TEST(it_describes_itself)
{
	struct vb_mr *mr = peer_register_implicit(PEER());

	ck_assert_ptr_null(vb_mr_addr(mr));
	ck_assert_uint_eq(vb_mr_length(mr), SIZE_MAX);
	ck_assert_int_eq(vb_mr_support(mr), target.support[VB_FEATURE_IMPLICIT_ODP]);
}

/* A staged receive would be copied out by a poll, and a staged send copied in by its post. */
TEST(buffers_are_used_in_place)
{
	const struct pair p = PAIR();
	struct vb_mr *from = peer_register_implicit(p.a), *to = peer_register_implicit(p.b);

	post_sge(p.a, 1, IBV_WR_SEND, mr_sge(from, p.a->data, LENGTH));
	pattern_fill(p.a->data, LENGTH, 1);
	post_recv_sge(p.b, 2, mr_sge(to, p.b->data, LENGTH));
	expect_success(p.a->send_cq, 1);
	expect_pattern(p.b->data, LENGTH, 1);
}

TEST(a_buffer_that_cannot_be_freed_keeps_its_hidden_mr)
{
	struct vb_mr *explicit;
	struct pair p;
	uint64_t mrs;

	OWN_DAEMON();
	p = PAIR();
	explicit = p.a->mr;
	p.a->mr = peer_register_implicit(p.a);
	check_traffic(p);
	mrs = in_use("mrs");
	expect_refusal(vb_free_buffer(p.a->session, p.a->data), EBUSY, "MR");
	ck_assert_uint_eq(in_use("mrs"), mrs);

	expect_ok(vb_dereg_mr(explicit));
	expect_ok(vb_free_buffer(p.a->session, p.a->data));
	ck_assert_uint_eq(in_use("mrs"), mrs - 2);
}

TEST(a_freed_buffer_takes_its_hidden_mr_along)
{
	struct pair p;

	OWN_DAEMON();
	p = PAIR();
	p.a->mr = peer_register_implicit(p.a);
	for (int round = 0; round < 3; round++) {
		const uint64_t pinned = in_use("pinned"), mrs = in_use("mrs");
		void *data;

		expect_ok(vb_alloc_buffer(p.a->session, MIB, 0, &data));
		p.a->data = data;
		check_traffic(p);
		ck_assert_uint_eq(in_use("pinned"),
				  pinned + (is_native(VB_FEATURE_IMPLICIT_ODP) ? 0 : MIB));
		expect_ok(vb_free_buffer(p.a->session, data));
		ck_assert_uint_eq(in_use("pinned"), pinned);
		ck_assert_uint_eq(in_use("mrs"), mrs);
	}
}

/* A hole among the kernel's own choices is where its next mapping goes, so these lie far below. */
static uint8_t *map_apart(size_t size)
{
	static uint64_t next = 256 * MIB;

	for (;;) {
		void *wanted = address_to_pointer(next += MIB);
		void *data = mmap(wanted, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
				  -1, 0);

		ck_assert(data != MAP_FAILED && next < GIB);
		if (data == wanted)
			return data;
		munmap(data, size);
	}
}

static uint8_t *make_hole(enum hole hole)
{
	const size_t page = getpagesize();
	uint8_t *pages = map_apart(3 * page);

	if (hole == NULL_PAGE)
		return NULL;
	if (hole == WRAPPING)
		return address_to_pointer(UINT64_MAX - 10);
	if (hole == NO_ACCESS || hole == READ_ONLY)
		ck_assert_int_eq(mprotect(pages + page, page, hole == READ_ONLY ? PROT_READ : 0),
				 0);
	else
		ck_assert_int_eq(munmap(pages + page, page), 0);
	return hole == ENDS_UNMAPPED ? pages + page - 10 : pages + page;
}

static void expect_local_fault(struct pair p, enum ibv_wr_opcode opcode, struct ibv_sge sge)
{
	struct ibv_send_wr good = peer_wr(p.a, 1, IBV_WR_RDMA_WRITE, NULL);
	struct ibv_send_wr bad = peer_wr(p.a, 2, opcode, &sge);

	good.next = &bad;
	post_wr(p.a, good);
	expect_success(p.a->send_cq, 1);
	expect_completion(p.a->send_cq, 2, IBV_WC_LOC_PROT_ERR);
	expect_state(p.a->qp, IBV_QPS_ERR);
	post_send(p.a, 3, 0, 8);
	expect_flush(p.a->send_cq, 3);
}

TEST_LOOP(a_write_from_a_bad_address, 0, READ_ONLY)
{
	const struct pair p = PAIR();
	struct vb_mr *mr = peer_register_implicit(p.a);

	expect_local_fault(p, IBV_WR_RDMA_WRITE, mr_sge(mr, make_hole(_i), LENGTH));
}

TEST_LOOP(a_read_into_a_bad_address, 0, HOLE_COUNT)
{
	const struct pair p = PAIR();
	struct vb_mr *mr = peer_register_implicit(p.a);

	expect_local_fault(p, IBV_WR_RDMA_READ, mr_sge(mr, make_hole(_i), LENGTH));
}

TEST_LOOP(a_receive_into_a_bad_address, 0, HOLE_COUNT)
{
	const struct pair p = PAIR();
	struct vb_mr *mr = peer_register_implicit(p.b);

	post_recv_sge(p.b, 1, mr_sge(mr, make_hole(_i), LENGTH));
	post_recv(p.b, 2, 0, LENGTH);
	post_send(p.a, 3, 0, LENGTH);
	expect_completion(p.b->recv_cq, 1, IBV_WC_LOC_PROT_ERR);
	expect_flush(p.b->recv_cq, 2);
	expect_state(p.b->qp, IBV_QPS_ERR);
}

TEST(a_receive_whose_memory_is_unmapped_under_it)
{
	const struct pair p = PAIR();
	uint8_t *data = map(ROOM, PROT_READ | PROT_WRITE);

	post_recv_sge(p.b, 1, mr_sge(peer_register_implicit(p.b), data, LENGTH));
	ck_assert_int_eq(mprotect(data, ROOM, PROT_NONE), 0);
	post_send(p.a, 2, 0, LENGTH);
	expect_completion(p.b->recv_cq, 1, IBV_WC_LOC_PROT_ERR);
}

/* The MR is read-only, or of another PD, or deregistered. Each is tried in place and staged. */
TEST_LOOP(a_key_that_may_not_be_used, 0, 6)
{
	const struct pair p = PAIR();
	uint8_t stack[LENGTH] = {};
	uint8_t *data = _i % 2 ? stack : p.a->data;
	struct ibv_sge sge;
	struct vb_mr *mr;

	if (_i / 2 == 0)
		expect_ok(vb_reg_mr(p.a->pd, NULL, SIZE_MAX, IBV_ACCESS_ON_DEMAND, &mr));
	else
		mr = peer_register_implicit(_i / 2 == 1 ? PEER(.beside = p.a) : p.a);
	sge = mr_sge(mr, data, LENGTH);
	if (_i / 2 == 2)
		expect_ok(vb_dereg_mr(mr));

	pattern_fill(p.b->data, LENGTH, 1);
	expect_local_fault(p, IBV_WR_RDMA_READ, sge);
	expect_zeroes(data, LENGTH);
}

TEST(remote_access_is_refused)
{
	const unsigned int local = IBV_ACCESS_ON_DEMAND | IBV_ACCESS_LOCAL_WRITE;
	struct vb_pd *pd = PEER()->pd;
	struct vb_mr *mr = NULL;

	for (unsigned int remote = IBV_ACCESS_REMOTE_WRITE; remote & ACCESS_REMOTE; remote <<= 1)
		expect_refusal(vb_reg_mr(pd, NULL, SIZE_MAX, local | remote, &mr), EOPNOTSUPP,
			       "remote");
	expect_refusal(vb_reg_mr(pd, NULL, SIZE_MAX, IBV_ACCESS_LOCAL_WRITE, &mr), EINVAL,
		       "ON_DEMAND");
	ck_assert_ptr_null(mr);
}

TEST_LOOP(its_keys_open_nothing_to_a_peer, 0, 2)
{
	const struct pair p = PAIR();
	struct ibv_sge sge = peer_sge(p.a, 0, LENGTH);
	struct ibv_send_wr wr = peer_wr(p.a, 1, IBV_WR_RDMA_READ, &sge);

	p.b->mr = peer_register_implicit(p.b);
	check_send(p.a, LENGTH);
	wr.wr.rdma.rkey = _i ? vb_mr_lkey(p.b->mr) : vb_mr_rkey(p.b->mr);
	post_wr(p.a, wr);
	expect_completion(p.a->send_cq, 1, IBV_WC_REM_ACCESS_ERR);
}

TEST(copies_take_an_address_as_the_offset)
{
	struct vb_mr *mr = peer_register_implicit(PEER());
	uint8_t in[LENGTH], middle[LENGTH] = {}, out[LENGTH] = {};

	pattern_fill(in, LENGTH, 1);
	expect_ok(vb_mr_write(mr, (uintptr_t)middle, in, LENGTH));
	expect_ok(vb_mr_read(mr, (uintptr_t)middle, out, LENGTH));
	expect_pattern(middle, LENGTH, 1);
	expect_pattern(out, LENGTH, 1);

	for (enum hole hole = 0; hole < HOLE_COUNT; hole++) {
		const uintptr_t address = (uintptr_t)make_hole(hole);
		const int error = hole == WRAPPING ? ERANGE : EFAULT;

		ck_assert_int_eq(vb_mr_write(mr, address, in, LENGTH), -error);
		ck_assert_int_eq(vb_mr_read(mr, address, out, LENGTH),
				 hole == READ_ONLY ? 0 : -error);
	}
}

TEST(prefetch_takes_any_valid_address)
{
	struct peer *a = PEER();
	struct vb_mr *mr = peer_register_implicit(a);
	uint8_t stack[LENGTH];
	const struct ibv_sge list[] = { mr_sge(mr, stack, LENGTH), mr_sge(mr, a->data, a->size),
					mr_sge(mr, make_hole(NO_ACCESS), LENGTH) };
	const enum ibv_advise_mr_advice advice = IBV_ADVISE_MR_ADVICE_PREFETCH_WRITE;

	pattern_fill(stack, LENGTH, 1);
	expect_ok(vb_advise_mr(a->pd, advice, IBV_ADVISE_MR_FLAG_FLUSH, list, 2));
	expect_pattern(stack, LENGTH, 1);
	ck_assert_int_eq(vb_advise_mr(a->pd, advice, IBV_ADVISE_MR_FLAG_FLUSH, list, 3), -EFAULT);
}
