/* SPDX-License-Identifier: MIT */
/*
 * A server and a client that connect by address, with no exchange of their own. Here they are two
 * processes on one host. Between two hosts, only the way to pass on the address would differ.
 */
#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>

#include "example.h"

#define MESSAGE_SIZE 64

struct end {
	struct vb_cq *cq;
	struct vb_qp *qp;
	char *message;
	struct ibv_sge sge;
};

/* The address decides which device is used, so all this is made after the connection. */
static struct end end_open(struct vb_session *session, const struct vb_connection *connection)
{
	struct vb_context *context;
	struct vb_pd *pd;
	struct vb_mr *mr;
	struct end end;
	void *buffer;

	must(vb_open_device(session, vb_connection_device(connection), &context));
	must(vb_alloc_pd(context, &pd));
	must(vb_alloc_buffer(session, MESSAGE_SIZE, 0, &buffer));
	must(vb_reg_mr(pd, buffer, MESSAGE_SIZE, IBV_ACCESS_LOCAL_WRITE, &mr));
	must(vb_create_cq(context, NULL, &end.cq));
	must(vb_create_qp(pd, &VB_QP_ATTR(.type = IBV_QPT_RC, .send_cq = end.cq, .recv_cq = end.cq),
			  &end.qp));
	end.message = buffer;
	end.sge = (struct ibv_sge){ (uintptr_t)buffer, MESSAGE_SIZE, vb_mr_lkey(mr) };
	return end;
}

static void await_completion(struct vb_cq *cq)
{
	struct ibv_wc wc;
	int count;

	while ((count = vb_poll_cq(cq, 1, &wc)) == 0)
		sched_yield();
	if (count < 0 || wc.status != IBV_WC_SUCCESS)
		errx(EXIT_FAILURE, "a work request failed: %s", vb_last_error());
}

static void serve(struct vb_session *session, struct vb_listener *listener)
{
	struct vb_connection *connection;
	struct pollfd news = { .events = POLLIN };
	struct end end;

	must(vb_get_request(listener, 60000, &connection));
	printf("a request from %s says \"%.5s\"\n", vb_connection_peer_address(connection),
	       (const char *)vb_connection_private_data(connection, NULL));
	end = end_open(session, connection);

	/* The client may send as soon as it is accepted, so the receive comes first. */
	must(vb_prepare_qp(connection, end.qp));
	must(vb_post_recv(end.qp, &(struct ibv_recv_wr){ .sg_list = &end.sge, .num_sge = 1 },
			  NULL));
	must(vb_accept(connection, end.qp, NULL));
	await_completion(end.cq);
	printf("received \"%.*s\" on %s\n", MESSAGE_SIZE, end.message,
	       vb_connection_device(connection));

	news.fd = vb_connection_fd(connection);
	while (vb_check_connection(connection) == 0)
		poll(&news, 1, -1);
	puts(vb_last_error());
}

static void be_client(const char *address)
{
	struct ibv_send_wr send = { .opcode = IBV_WR_SEND, .send_flags = IBV_SEND_SIGNALED };
	struct vb_connection *connection;
	struct vb_session *session;
	struct end end;

	must(vb_connect(NULL, &session));
	must(vb_resolve(session, address, NULL, &connection));
	end = end_open(session, connection);
	must(vb_dial(connection, end.qp,
		     &VB_CONNECTION_ATTR(.private_data = "hello", .private_data_length = 5)));

	snprintf(end.message, MESSAGE_SIZE, "the first message");
	send.sg_list = &end.sge;
	send.num_sge = 1;
	must(vb_post_send(end.qp, &send, NULL));
	await_completion(end.cq);
	must(vb_close_connection(connection));
	vb_disconnect(session);
}

int main(void)
{
	char address[VB_ADDRESS_SIZE];
	struct vb_listener *listener;
	struct vb_session *session;
	pid_t client;
	int status;

	must(vb_connect(NULL, &session));
	must(vb_listen(session, ":0", &listener));
	must(vb_listener_address(listener, address, sizeof(address)));

	client = fork();
	if (client < 0)
		err(EXIT_FAILURE, "fork");
	if (client == 0) {
		vb_disconnect(session);
		be_client(address);
		_exit(EXIT_SUCCESS);
	}
	printf("listening at %s\n", address);
	serve(session, listener);
	vb_disconnect(session);
	return waitpid(client, &status, 0) == client && status == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
