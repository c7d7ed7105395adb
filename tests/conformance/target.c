/* SPDX-License-Identifier: MIT */
#include "tests/conformance/target.h"

#include <err.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

struct target target = { .device = "soft0", .poll = "adaptive" };

__attribute__((weak)) bool through_verbsd(void)
{
	return true;
}

static int need(int result)
{
	if (result < 0)
		errx(EXIT_FAILURE, "cannot examine %s: %s", target.device, vb_last_error());
	return result;
}

static int find_empty_gid_slot(struct vb_context *context)
{
	static const union ibv_gid empty;
	union ibv_gid gid;

	for (int slot = 0; slot < target.port.gid_tbl_len && slot <= UINT8_MAX; slot++) {
		need(vb_query_gid(context, 1, (uint32_t)slot, &gid));
		if (memcmp(&gid, &empty, sizeof(gid)) == 0)
			return slot;
	}
	return -1;
}

/* Some things show only in an attempt. */
static void try_verbs(struct vb_session *session, struct vb_context *context)
{
	struct vb_qp_attr attr = VB_QP_ATTR(.type = IBV_QPT_RC);
	struct ibv_ece ece = {};
	struct vb_pd *pd;
	struct vb_mr *mr;
	struct vb_qp *qp;
	void *data;

	need(vb_alloc_pd(context, &pd));
	need(vb_alloc_buffer(session, 1, 0, &data));
	need(vb_reg_mr(pd, data, 1, 0, &mr));
	target.has_rereg = vb_rereg_mr(mr, pd, IBV_ACCESS_LOCAL_WRITE) != -EOPNOTSUPP;
	target.has_dmabuf = vb_reg_dmabuf_mr(pd, 0, 0, 0, -1, 0, &mr) == -EBADF;

	need(vb_create_cq(context, &VB_CQ_ATTR(), &attr.send_cq));
	attr.recv_cq = attr.send_cq;
	need(vb_create_qp(pd, &attr, &qp));
	target.has_ece = vb_query_ece(qp, &ece) != -EOPNOTSUPP;
	attr.type = IBV_QPT_UC;
	target.has_uc = vb_create_qp(pd, &attr, &qp) == 0;
	attr.type = IBV_QPT_UD;
	target.has_ud = vb_create_qp(pd, &attr, &qp) == 0;
}

/* The host may lack rdma_ucm, and an InfiniBand port need have no IP address. */
static void find_address(struct vb_session *session)
{
	struct vb_listener *listener;
	struct vb_host **hosts;

	if (on_nic() && vb_listen(session, ":0", &listener) < 0)
		return;
	if (need(vb_get_host_list(session, &hosts)) > 0)
		snprintf(target.address, sizeof(target.address), "%s", hosts[0]->address);
	vb_free_host_list(hosts);
}

static void survey(void)
{
	struct vb_session *session;
	struct vb_context *context;

	need(vb_connect(NULL, &session));
	need(vb_open_device(session, target.device, &context));
	need(vb_query_device(context, &target.attr, sizeof(target.attr)));
	need(vb_query_port(context, 1, &target.port, sizeof(target.port)));
	for (enum vb_feature feature = 0; feature <= VB_FEATURE_SRQ; feature++)
		target.support[feature] = need(vb_query_feature(context, feature));
	target.empty_gid_slot = find_empty_gid_slot(context);
	try_verbs(session, context);
	if (through_verbsd() && !on_model())
		find_address(session);
	vb_disconnect(session);
}

/* In a child, so that each test starts from a process that has never had a session. */
void target_survey(void)
{
	struct target *found = mmap(NULL, sizeof(*found), PROT_READ | PROT_WRITE,
				    MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	const pid_t child = found == MAP_FAILED ? -1 : fork();
	int status = -1;

	if (child < 0)
		err(EXIT_FAILURE, "cannot examine %s", target.device);
	if (child == 0) {
		survey();
		*found = target;
		_exit(EXIT_SUCCESS);
	}
	if (waitpid(child, &status, 0) < 0 || status != 0)
		errx(EXIT_FAILURE, "no test can run on %s", target.device);
	target = *found;
	munmap(found, sizeof(*found));
}
