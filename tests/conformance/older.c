/* SPDX-License-Identifier: MIT */
/* A worker that does not say that it has iovas and files, as one of release 1.0 does not. */
#include <pthread.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "proto/client.h"
#include "tests/conformance/suite.h"
#include "tests/harness/raw.h"

static bool relay_request(int client, int worker)
{
	_cleanup_(frame_clear) struct frame request = {}, reply = {};
	Vb__Request *message;

	if (frame_receive(client, &vb__request__descriptor, &request, 0) < 0)
		return false;
	message = request.message;
	/* Such a worker would ignore an id, and expects one request at a time. */
	if (message->has_id || is_readable(client))
		return false;
	if (message->body_case == VB__REQUEST__BODY_HELLO)
		message->hello->has_features = false;
	return frame_send(worker, message, request.fds, request.n_fds, 0) == 0 &&
	       frame_receive(worker, &vb__reply__descriptor, &reply, 0) == 0 &&
	       frame_send(client, reply.message, NULL, 0, 0) == 0;
}

/* Stands between one client and the daemon, and takes the features out of the hello. */
static void *relay(void *listener)
{
	_cleanup_(closep) int client = accept4(*(int *)listener, NULL, NULL, SOCK_CLOEXEC);
	_cleanup_(raw_close) struct raw worker = raw_connect(verbsd->socket);

	while (relay_request(client, worker.socket))
		continue;
	return NULL;
}

DAEMON_CASE("older", .tear_down = await_release, .omit_if = target.kind != DEVICE_FULL);

TEST(what_it_would_ignore_is_refused)
{
	_cleanup_(closep) int listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
	_cleanup_(closep) int fd = memfd_create("test", MFD_CLOEXEC);
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	struct vb_mr_attr attr;
	pthread_t thread;
	struct vb_mr *mr;
	struct peer *a;
	void *data;

	OWN_DAEMON();
	snprintf(address.sun_path, sizeof(address.sun_path), "%s/relay", verbsd->directory);
	ck_assert_int_eq(bind(listener, (struct sockaddr *)&address, sizeof(address)), 0);
	ck_assert_int_eq(listen(listener, 1), 0);
	ck_assert_int_eq(pthread_create(&thread, NULL, relay, &listener), 0);
	a = PEER(.socket = address.sun_path);

	attr = VB_MR_ATTR(.address = a->data, .length = 8, .flags = VB_MR_IOVA);
	expect_refusal(vb_reg_mr_ex(a->pd, &attr, &mr), EOPNOTSUPP, "upgrade the daemon");
	attr.iova = (uintptr_t)a->data;
	expect_ok(vb_reg_mr_ex(a->pd, &attr, &mr));
	ck_assert_int_eq(ftruncate(fd, 1), 0);
	expect_refusal(vb_map_buffer(a->session, fd, 0, 1, 0, &data), EOPNOTSUPP,
		       "upgrade the daemon");

	peers_close();
	pthread_join(thread, NULL);
}
