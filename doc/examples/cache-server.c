/* SPDX-License-Identifier: MIT */
/* The server of cache.h. It keeps all that matters in a held session. */
#include <sys/stat.h>

#include "cache.h"

static void fill(struct cache *cache)
{
	for (int key = 0; key < KEYS; key++)
		compute(&cache->values[key], key);
	cache->is_full = 1;
}

/* A reader's QP has its name, which is what keeps the connection when this program dies. */
static int get_qp(struct vb_session *session, struct vb_pd *pd, const char *reader,
		  struct vb_qp **qp)
{
	char name[VB_MAX_NAME_LENGTH + 1];
	struct vb_cq *cq;
	int r;

	(void)snprintf(name, sizeof(name), "reader.%s", reader);
	if (vb_find_qp(session, name, qp) == 0)
		return vb_modify_qp(*qp, &(struct ibv_qp_attr){ .qp_state = IBV_QPS_RESET },
				    IBV_QP_STATE);

	must(vb_find_cq(session, "cq", &cq));
	r = vb_create_qp(pd, &VB_QP_ATTR(.type = IBV_QPT_RC, .send_cq = cq, .recv_cq = cq), qp);
	if (r < 0)
		return r;
	r = vb_name_qp(*qp, name);
	if (r < 0)
		must(vb_destroy_qp(*qp));
	return r;
}

static void welcome(struct vb_session *session, struct vb_mr *mr, int connection)
{
	struct answer answer = { .address = (uintptr_t)vb_mr_addr(mr), .rkey = vb_mr_rkey(mr) };
	struct question question;
	struct vb_qp *qp;

	if (recv(connection, &question, sizeof(question), 0) != sizeof(question))
		return;
	question.reader[sizeof(question.reader) - 1] = '\0';

	if (get_qp(session, vb_pd_of_mr(mr), question.reader, &qp) < 0 ||
	    vb_qp_endpoint(qp, &answer.endpoint) < 0 || vb_connect_qp(qp, &question.endpoint) < 0)
		warnx("cannot take a reader: %s", vb_last_error());
	else
		(void)send(connection, &answer, sizeof(answer), MSG_NOSIGNAL);
}

static int listen_at(const char *path)
{
	const struct sockaddr_un address = meeting_point(path);
	const int listener = socket(AF_UNIX, SOCK_SEQPACKET, 0);
	struct stat status;

	if (lstat(path, &status) == 0 && S_ISSOCK(status.st_mode))
		(void)unlink(path);
	if (listener < 0 ||
	    bind(listener, (const struct sockaddr *)&address, sizeof(address)) < 0 ||
	    listen(listener, 8) < 0)
		err(EXIT_FAILURE, "cannot listen at %s", path);
	return listener;
}

int main(int argc, char **argv)
{
	struct vb_session *session;
	struct cache *cache;
	struct vb_mr *mr;
	int listener, was_full;

	if (argc != 2)
		errx(2, "usage: cache-server SOCKET");

	must(vb_attach(NULL, &session));
	must(vb_find_mr(session, "values", &mr));
	if (vb_mr_length(mr) < sizeof(*cache))
		errx(EXIT_FAILURE, "the MR needs %zu bytes", sizeof(*cache));
	cache = vb_mr_addr(mr);
	was_full = cache->is_full;
	if (!was_full)
		fill(cache);

	listener = listen_at(argv[1]);
	printf("run %u: %s %d values at %p, rkey %#x\n", vb_attach_count(session),
	       was_full ? "found" : "computed", KEYS, (void *)cache, vb_mr_rkey(mr));
	(void)fflush(stdout);

	for (int connection; (connection = accept(listener, NULL, NULL)) >= 0; close(connection))
		welcome(session, mr, connection);
	err(EXIT_FAILURE, "cannot accept a reader");
}
