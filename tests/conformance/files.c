/* SPDX-License-Identifier: MIT */
/* Buffers that are files, and buffers that pass between processes. */
#include <fcntl.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "proto/client.h"
#include "proto/frame.h"
#include "tests/conformance/suite.h"
#include "tests/harness/scratch.h"

#define PAGE ((size_t)getpagesize())

static int with_size(int fd, size_t size)
{
	ck_assert_int_ge(fd, 0);
	ck_assert_int_eq(ftruncate(fd, (off_t)size), 0);
	return fd;
}

static int new_memfd(size_t size)
{
	return with_size(memfd_create("test", MFD_CLOEXEC | MFD_ALLOW_SEALING), size);
}

static int new_file_in(const char *directory, size_t size)
{
	_cleanup_(freep) char *path = format_string("%s/verbsd-file-XXXXXX", directory);
	const int fd = with_size(mkostemp(path, O_CLOEXEC), size);

	ck_assert_int_eq(unlink(path), 0);
	return fd;
}

static int new_shared_memory(size_t size)
{
	return new_file_in("/dev/shm", size);
}

/* In the guest this is shared memory too, so Soft-RoCE may write to it. */
static int new_file(size_t size)
{
	return new_file_in(scratch_parent(), size);
}

static int (*const makers[])(size_t size) = { new_memfd, new_shared_memory, new_file };

static int reopen(int fd, int flags)
{
	_cleanup_(freep) char *path = format_string("/proc/self/fd/%d", fd);
	const int again = open(path, flags | O_CLOEXEC);

	ck_assert_int_ge(again, 0);
	return again;
}

static struct vb_mr *register_file(struct peer *peer, int fd, size_t offset, size_t size,
				   unsigned int flags, unsigned int access)
{
	struct vb_mr *mr;
	void *data;

	expect_ok(vb_map_buffer(peer->session, fd, offset, size, flags, &data));
	expect_ok(vb_reg_mr(peer->pd, data, size, access, &mr));
	return mr;
}

DAEMON_CASE("files", .tear_down = expect_release);

TEST_LOOP(another_mapping_of_the_file_sees_the_device, 0, turns(ARRAY_SIZE(makers)))
{
	const struct pair p = OWN_PAIR();
	const int fd = makers[_i](3 * PAGE + 1000);
	uint8_t *other = mmap(NULL, 4 * PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	struct vb_mr *mr = register_file(p.b, fd, PAGE, 2 * PAGE + 1000, 0, ACCESS_ALL);
	void *data = vb_mr_addr(mr);

	close(fd);
	ck_assert_ptr_ne(other, MAP_FAILED);
	check_mr(p.b, mr, other + PAGE);
	ck_assert_mem_eq(data, other + PAGE, vb_mr_length(mr));
	expect_zeroes(other, PAGE);

	expect_refusal(vb_free_buffer(p.b->session, data), EBUSY, "MR");
	expect_ok(vb_dereg_mr(mr));
	expect_ok(vb_free_buffer(p.b->session, data));
	ck_assert_uint_eq(in_use("buffers"), 2);
	munmap(other, 4 * PAGE);
}

TEST(a_file_of_huge_pages)
{
	const struct pair p = PAIR();
	_cleanup_(closep) int fd = memfd_create("test", MFD_CLOEXEC | MFD_HUGETLB);
	struct stat status;
	struct vb_mr *mr;
	void *data;

	if (fd < 0 || fstat(fd, &status) < 0 || fallocate(fd, 0, 0, 2 * status.st_blksize) < 0)
		tap_skip("the system has no two huge pages to spare");
	expect_refusal(vb_map_buffer(p.b->session, fd, PAGE, PAGE, 0, &data), EINVAL, "page");
	mr = register_file(p.b, fd, (size_t)status.st_blksize, PAGE, 0, ACCESS_ALL);
	check_mr(p.b, mr, vb_mr_addr(mr));
}

TEST_LOOP(a_read_only_file_is_only_read, 0, turns(ARRAY_SIZE(makers)))
{
	const struct pair p = PAIR();
	_cleanup_(closep) int writable = makers[_i](PAGE), fd = reopen(writable, O_RDONLY);
	struct vb_mr *mr, *other;
	void *data;

	pattern_fill(p.a->data, 100, 1);
	ck_assert_int_eq(write(writable, p.a->data, 100), 100);
	expect_refusal(vb_map_buffer(p.a->session, fd, 0, PAGE, 0, &data), EACCES, "READ_ONLY");
	mr = register_file(p.a, fd, 0, PAGE, VB_BUFFER_READ_ONLY, IBV_ACCESS_REMOTE_READ);
	data = vb_mr_addr(mr);
	expect_refusal(vb_reg_mr(p.a->pd, data, 8, IBV_ACCESS_LOCAL_WRITE, &other), EFAULT,
		       "read-only");
	expect_refusal(vb_reg_mr(p.a->pd, data, 8, IBV_ACCESS_MW_BIND, &other), EFAULT,
		       "read-only");

	post_sge(p.a, 1, IBV_WR_RDMA_WRITE, iova_sge(mr, 0, 100));
	expect_success(p.a->send_cq, 1);
	expect_pattern(p.b->data, 100, 1);
	post_sge(p.a, 2, IBV_WR_RDMA_READ, iova_sge(mr, 0, 100));
	expect_completion(p.a->send_cq, 2, IBV_WC_LOC_PROT_ERR);
}

TEST_LOOP(an_implicit_mr_serves_a_file, 0, turns(2 * ARRAY_SIZE(makers)))
{
	const struct pair p = PAIR();
	struct vb_mr *implicit = peer_register_implicit(p.a);
	_cleanup_(closep) int fd = makers[_i / 2](4 * PAGE);
	void *data;

	pattern_fill(p.a->data, 4 * PAGE, 1);
	ck_assert_int_eq(write(fd, p.a->data, 4 * PAGE), 4 * PAGE);
	expect_ok(vb_map_buffer(p.a->session, fd, 0, 4 * PAGE, _i % 2 ? VB_BUFFER_READ_ONLY : 0,
				&data));
	post_sge(p.a, 1, IBV_WR_RDMA_WRITE, mr_sge(implicit, data, 4 * PAGE));
	expect_success(p.a->send_cq, 1);
	expect_pattern(p.b->data, 4 * PAGE, 1);
	expect_ok(vb_free_buffer(p.a->session, data));
}

TEST(what_is_no_file_to_map)
{
	struct peer *a = PEER();
	_cleanup_(closep) int fd = new_memfd(PAGE + 1), event = eventfd(0, EFD_CLOEXEC);
	_cleanup_(closep) int zero = open("/dev/zero", O_RDWR | O_CLOEXEC);
	void *data = NULL;

	expect_refusal(vb_map_buffer(a->session, -1, 0, 1, 0, &data), EBADF, "descriptor");
	expect_refusal(vb_map_buffer(a->session, zero, 0, 1, 0, &data), EINVAL, "ordinary file");
	expect_refusal(vb_map_buffer(a->session, event, 0, 1, 0, &data), EINVAL, "file");
	expect_refusal(vb_map_buffer(a->session, fd, 0, 0, 0, &data), EINVAL, "1 byte");
	expect_refusal(vb_map_buffer(a->session, fd, 1, 1, 0, &data), EINVAL, "page");
	expect_refusal(vb_map_buffer(a->session, fd, PAGE, 2, 0, &data), EINVAL, "end of the file");
	expect_refusal(vb_map_buffer(a->session, fd, 0 - PAGE, PAGE + 1, 0, &data), EINVAL,
		       "end of the file");
	expect_refusal(vb_map_buffer(a->session, fd, 0, 1, VB_BUFFER_HUGE, &data), EINVAL, "flag");
	ck_assert_int_eq(fcntl(fd, F_ADD_SEALS, F_SEAL_WRITE), 0);
	expect_refusal(vb_map_buffer(a->session, fd, 0, 1, 0, &data), EPERM, "READ_ONLY");
	ck_assert_ptr_null(data);
	expect_refusal(vb_export_buffer(a->session, a->data), EINVAL, "EXPORTABLE");
	expect_refusal(vb_export_buffer(a->session, a->data + 1), EINVAL, "address");
}

/* Each frame is an empty message, for the sake of its descriptor. */
static void send_descriptor(int socket, int fd)
{
	Vb__Hello hello = VB__HELLO__INIT;

	ck_assert_int_eq(frame_send(socket, &hello, &fd, 1, 0), 0);
	close(fd);
}

/* In a session of its own, it has the device copy the buffer's first half to its second. */
static void copy_in_received_buffer(int socket)
{
	_cleanup_(frame_clear) struct frame frame = {};
	struct peer *peer = PEER();
	struct ibv_send_wr wr;
	struct stat status;
	struct ibv_sge sge;
	struct vb_mr *mr;

	ck_assert_int_eq(frame_receive(socket, &vb__hello__descriptor, &frame, 0), 0);
	ck_assert_int_eq(fstat(frame.fds[0], &status), 0);
	ck_assert_int_lt(ftruncate(frame.fds[0], 0), 0);
	pair_connect(peer, PEER(.beside = peer));
	mr = register_file(peer, frame.fds[0], 0, (size_t)status.st_size, 0,
			   IBV_ACCESS_LOCAL_WRITE);

	sge = iova_sge(mr, 0, vb_mr_length(mr) / 2);
	post_sge(peer, 1, IBV_WR_RDMA_WRITE, sge);
	expect_success(peer->send_cq, 1);
	sge.addr += sge.length;
	wr = peer_wr(peer, 2, IBV_WR_RDMA_READ, &sge);
	post_wr(peer, wr);
	expect_success(peer->send_cq, 2);
	peers_close();
}

TEST(a_buffer_passes_to_another_process)
{
	int ends[2], status;
	struct peer *owner;
	pid_t receiver;
	void *data;

	ck_assert_int_eq(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends), 0);
	receiver = fork();
	if (receiver == 0) {
		close(ends[0]);
		copy_in_received_buffer(ends[1]);
		_exit(EXIT_SUCCESS);
	}
	close(ends[1]);

	owner = PEER();
	expect_ok(vb_alloc_buffer(owner->session, 2 * PAGE, VB_BUFFER_EXPORTABLE, &data));
	pattern_fill(data, PAGE, 1);
	send_descriptor(ends[0], expect_ok(vb_export_buffer(owner->session, data)));
	ck_assert_int_eq(waitpid(receiver, &status, 0), receiver);
	ck_assert_int_eq(status, 0);
	expect_pattern((uint8_t *)data + PAGE, PAGE, 1);
	close(ends[0]);
}

TEST(a_buffer_keeps_a_descriptor_only_to_export_it)
{
	struct peer *a = PEER();
	const size_t before = count_entries("/proc/self/fd");
	void *data;

	expect_ok(vb_alloc_buffer(a->session, 1, 0, &data));
	expect_ok(vb_alloc_buffer(a->session, 1, VB_BUFFER_EXPORTABLE, &data));
	ck_assert_uint_eq(count_entries("/proc/self/fd"), before + 1);
	expect_ok(vb_free_buffer(a->session, data));
	ck_assert_uint_eq(count_entries("/proc/self/fd"), before);
}

DAEMON_CASE("lost-pages", .skip = UNLESS(!on_model(), "the model cannot pin a page"),
	    .tear_down = expect_release);

/* Whose memory shrinks, and what the requester and a receiver then see on the soft device. */
static const struct loss {
	enum ibv_wr_opcode opcode;
	bool is_requesters;
	enum ibv_wc_status status;
} losses[] = {
	{ IBV_WR_SEND, true, IBV_WC_LOC_PROT_ERR },
	{ IBV_WR_RDMA_WRITE, true, IBV_WC_LOC_PROT_ERR },
	{ IBV_WR_RDMA_READ, true, IBV_WC_LOC_PROT_ERR },
	{ IBV_WR_ATOMIC_FETCH_AND_ADD, true, IBV_WC_LOC_PROT_ERR },
	{ IBV_WR_SEND, false, IBV_WC_REM_OP_ERR },
	{ IBV_WR_RDMA_WRITE, false, IBV_WC_REM_ACCESS_ERR },
	{ IBV_WR_RDMA_READ, false, IBV_WC_REM_ACCESS_ERR },
	{ IBV_WR_ATOMIC_FETCH_AND_ADD, false, IBV_WC_REM_ACCESS_ERR },
	{ IBV_WR_ATOMIC_CMP_AND_SWP, false, IBV_WC_REM_ACCESS_ERR },
};

/* Within a session and between two. A real device has pinned the pages, and goes on using them. */
TEST_LOOP(a_file_shrinks_under_its_mr, 0, turns(2 * ARRAY_SIZE(losses)))
{
	const struct loss *loss = &losses[_i / 2];
	const bool is_atomic = loss->opcode >= IBV_WR_ATOMIC_CMP_AND_SWP;
	const size_t length = is_atomic ? sizeof(uint64_t) : 2 * PAGE;
	struct peer *a = PEER(), *b = PEER(.beside = _i % 2 ? a : NULL);
	const struct pair bystanders = pair_connect(PEER(.beside = a), PEER(.beside = b));
	_cleanup_(closep) int fd = new_memfd(2 * PAGE);
	struct vb_mr *mr =
		register_file(loss->is_requesters ? a : b, fd, 0, 2 * PAGE, 0, ACCESS_ALL);
	const struct ibv_sge lost = iova_sge(mr, 2 * PAGE - length, length);
	struct ibv_sge sge = loss->is_requesters ? lost : peer_sge(a, 0, length);
	struct ibv_send_wr wr;

	check_traffic(pair_connect(a, b));
	ck_assert_int_eq(ftruncate(fd, (off_t)PAGE), 0);
	post_recv_sge(b, 1, loss->is_requesters ? peer_sge(b, 0, length) : lost);
	wr = peer_wr(a, 3, loss->opcode, &sge);
	if (!loss->is_requesters && loss->opcode != IBV_WR_SEND)
		wr_set_target(&wr, mr, address_to_pointer(lost.addr));
	post_sge(a, 2, IBV_WR_RDMA_WRITE, peer_sge(a, 0, 8));
	post_wr(a, wr);

	expect_success(a->send_cq, 2);
	expect_completion(a->send_cq, 3, on_soft() ? loss->status : IBV_WC_SUCCESS);
	if (on_soft() && loss->is_requesters) {
		expect_state(b->qp, IBV_QPS_RTS);
		expect_no_completion(b->recv_cq);
	} else if (on_soft()) {
		expect_completion(b->recv_cq, 1,
				  loss->opcode == IBV_WR_SEND ? IBV_WC_LOC_PROT_ERR
							      : IBV_WC_WR_FLUSH_ERR);
	}
	check_traffic(bystanders);
}

TEST(a_hole_in_a_file_reads_as_zeroes_or_as_pinned)
{
	const struct pair p = PAIR();
	_cleanup_(closep) int fd = new_memfd(PAGE);
	struct vb_mr *mr = register_file(p.a, fd, 0, PAGE, 0, ACCESS_ALL);

	pattern_fill(vb_mr_addr(mr), PAGE, 1);
	pattern_fill(p.b->data, PAGE, 2);
	ck_assert_int_eq(fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, (off_t)PAGE),
			 0);
	post_sge(p.a, 1, IBV_WR_RDMA_WRITE, iova_sge(mr, 0, PAGE));
	expect_success(p.a->send_cq, 1);
	if (on_soft())
		expect_zeroes(p.b->data, PAGE);
	else
		expect_pattern(p.b->data, PAGE, 1);
}
