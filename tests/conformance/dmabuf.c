/* SPDX-License-Identifier: MIT */
/* MRs on dma-bufs. */
#include "tests/conformance/suite.h"
#include "tests/harness/udmabuf.h"

#define PAGE ((size_t)getpagesize())
#define SIZE (4 * PAGE)

static int probe(const struct peer *peer)
{
	return vb_reg_dmabuf_mr(peer->pd, 0, 0, 0, -1, 0, &(struct vb_mr *){ NULL });
}

/* Soft-RoCE's provider lacks the verb. Under another provider, it may be the kernel that does. */
static int error_without_them(const struct peer *peer)
{
	return on_nic() && probe(peer) == -EPROTONOSUPPORT ? EPROTONOSUPPORT : EOPNOTSUPP;
}

DAEMON_CASE("dmabuf", .tear_down = expect_release);

TEST(a_closed_descriptor_gets_the_devices_answer)
{
	struct peer *a = PEER();

	if (target.has_dmabuf)
		expect_refusal(probe(a), EBADF, "not open");
	else
		expect_refusal(probe(a), error_without_them(a), "takes no dma-buf");
}

TEST(a_memfd_is_no_dmabuf)
{
	struct peer *a = own_peer();
	_cleanup_(closep) int fd = memfd_create("test", MFD_CLOEXEC);
	struct vb_mr *mr = NULL;

	ck_assert_int_eq(ftruncate(fd, (off_t)SIZE), 0);
	expect_refusal(vb_reg_dmabuf_mr(a->pd, 0, SIZE, 0, fd, 0, &mr),
		       target.has_dmabuf ? EINVAL : error_without_them(a), "dma-buf");
	expect_refusal(vb_reg_dmabuf_mr(a->pd, 0, SIZE, 0, vb_session_fd(a->session), 0, &mr),
		       EINVAL, "socket");
	ck_assert_ptr_null(mr);
	ck_assert_uint_eq(in_use("pinned"), a->size);
}

DAEMON_CASE("real-dmabufs", .skip = UNLESS(target.has_dmabuf, "the device takes no dma-buf"),
	    .tear_down = expect_release);

/* With the last iova, an SGE that reached the CPU unchanged would land in the peer's buffer. */
TEST_LOOP(data_moves_through_a_dmabuf, 0, turns(4))
{
	const struct pair p = OWN_PAIR();
	const uint64_t iovas[] = { 64, UINT64_C(0x7f0000000040), UINT64_C(0xffff800000000040),
				   (uintptr_t)p.b->data + 8 * PAGE + 64 };
	const size_t offset = PAGE + 64;
	struct vb_mr *mr;
	uint8_t *data;
	const int fd = udmabuf_new(SIZE, &data);

	expect_ok(vb_reg_dmabuf_mr(p.b->pd, offset, 2 * PAGE, iovas[_i], fd, ACCESS_ALL, &mr));
	close(fd);
	ck_assert_uint_eq(vb_mr_iova(mr), iovas[_i]);
	ck_assert_ptr_null(vb_mr_addr(mr));
	expect_refusal(vb_mr_read(mr, 0, data, 1), EINVAL, "dma-buf");
	ck_assert_uint_eq(in_use("pinned"), p.a->size + p.b->size + 3 * PAGE);

	check_mr(p.b, mr, data + offset);
	expect_zeroes(data, offset);
	expect_zeroes(data + offset + 2 * PAGE, PAGE - 64);
	expect_zeroes(p.b->data, p.b->size);

	post_sge(p.b, 1, IBV_WR_RDMA_WRITE, iova_sge(mr, 2 * PAGE - 7, 8));
	expect_completion(p.b->send_cq, 1, IBV_WC_LOC_PROT_ERR);
	expect_ok(vb_dereg_mr(mr));
	ck_assert_uint_eq(in_use("pinned"), p.a->size + p.b->size);
	munmap(data, SIZE);
}

TEST(what_makes_no_dmabuf_mr)
{
	struct vb_mr *mr = NULL;
	struct peer *a;
	uint8_t *data;
	_cleanup_(closep) int fd = udmabuf_new(MIB, &data);

	OWN_DAEMON(.tenant = "max_pinned = 1M");
	a = PEER();
	expect_refusal(vb_reg_dmabuf_mr(a->pd, 0, 0, 0, fd, 0, &mr), EINVAL, "1 byte");
	expect_refusal(vb_reg_dmabuf_mr(a->pd, 8, 8, 0, fd, 0, &mr), EINVAL, "offset in a page");
	expect_refusal(vb_reg_dmabuf_mr(a->pd, 0, PAGE, 0 - PAGE, fd, 0, &mr), EINVAL, "wrap");
	expect_refusal(vb_reg_dmabuf_mr(a->pd, MIB - PAGE, PAGE + 1, 0, fd, 0, &mr), EINVAL,
		       "range");
	expect_refusal(vb_reg_dmabuf_mr(a->pd, 0 - PAGE, 2 * PAGE, 0, fd, 0, &mr), EINVAL, "range");
	expect_refusal(vb_reg_dmabuf_mr(a->pd, 0, 8, 0, fd, IBV_ACCESS_ON_DEMAND, &mr), EINVAL,
		       "flags");
	expect_refusal(vb_reg_dmabuf_mr(a->pd, 0, 8, 0, fd, IBV_ACCESS_REMOTE_WRITE, &mr), EINVAL,
		       "LOCAL_WRITE");
	expect_refusal(vb_reg_dmabuf_mr(a->pd, 0, MIB - a->size + 1, 0, fd, 0, &mr), EDQUOT,
		       "pinned");
	ck_assert_ptr_null(mr);
	expect_ok(vb_reg_dmabuf_mr(a->pd, 0, MIB - a->size, 0, fd, 0, &mr));
	munmap(data, MIB);
}
