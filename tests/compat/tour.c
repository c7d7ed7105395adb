/* SPDX-License-Identifier: MIT */
/*
 * Makes every request of the client protocol, and holds an object of every kind: tour SOCKET, where
 * that is the socket of the provision "job". After each of its two parts it prints a line, and
 * waits for one.
 */
#include <errno.h>
#include <stdio.h>
#include <verbsd/admin.h>

#include "base/macro.h"
#include "tests/harness/must.h"

#define BUFFER_BYTES (64 * KIB)
/* As in verbsd.conf. */
#define MEMBER_UID 2001

struct tour {
	struct vb_session *session, *held;
	struct vb_context *context;
	struct vb_pd *pd;
	struct vb_cq *cq;
	struct vb_srq *srq;
	struct vb_qp *rc, *ud;
};

static void pause_tour(void)
{
	if (puts("paused") < 0 || fflush(stdout) != 0 || getchar() == EOF)
		errx(EXIT_FAILURE, "nobody is following the tour");
}

static void must_refuse(int result, int error)
{
	if (result != -error)
		errx(EXIT_FAILURE, "%d came in place of -%d: %s", result, error, vb_last_error());
}

static void open_device(struct tour *tour)
{
	struct vb_device **devices;
	struct vb_tenant *tenant;
	__be16 pkey;

	MUST(vb_connect(NULL, &tour->session));
	MUST(vb_query_tenant(tour->session, &tenant));
	vb_free_tenant(tenant);
	MUST(vb_get_device_list(tour->session, &devices));
	vb_free_device_list(devices);
	MUST(vb_open_device(tour->session, "soft0", &tour->context));
	MUST(vb_query_feature(tour->context, VB_FEATURE_ODP));
	MUST(vb_query_pkey(tour->context, 1, 0, &pkey));
	MUST(vb_alloc_pd(tour->context, &tour->pd));
}

static void register_memory(const struct tour *tour)
{
	const unsigned int access = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_ON_DEMAND;
	struct vb_pd *domain;
	struct vb_td *td;
	struct vb_mr *mr;
	void *data;

	MUST(vb_alloc_td(tour->context, &td));
	MUST(vb_alloc_parent_domain(tour->pd, &VB_PARENT_DOMAIN_ATTR(.td = td), &domain));
	MUST(vb_alloc_buffer(tour->session, BUFFER_BYTES, 0, &data));
	MUST(vb_reg_mr(domain, data, BUFFER_BYTES, IBV_ACCESS_REMOTE_READ, &mr));
	MUST(vb_reg_mr_ex(tour->pd,
			  &VB_MR_ATTR(.address = data, .length = BUFFER_BYTES, .access = access,
				      .rc_odp_caps = IBV_ODP_SUPPORT_SEND),
			  &mr));
	MUST(vb_advise_mr(tour->pd, IBV_ADVISE_MR_ADVICE_PREFETCH, IBV_ADVISE_MR_FLAG_FLUSH,
			  &(struct ibv_sge){ (uintptr_t)data, BUFFER_BYTES, vb_mr_lkey(mr) }, 1));
	MUST(vb_dereg_mr(mr));
	MUST(vb_reg_mr(tour->pd, NULL, SIZE_MAX, access, &mr));
}

static void make_queues(struct tour *tour)
{
	struct vb_channel *channel;
	struct ibv_srq_attr attr;

	MUST(vb_create_comp_channel(tour->context, &channel));
	MUST(vb_create_cq(tour->context, &VB_CQ_ATTR(.entries = 16), &tour->cq));
	MUST(vb_set_cq_channel(tour->cq, channel));
	MUST(vb_resize_cq(tour->cq, 32));
	MUST(vb_create_srq(tour->pd, &VB_SRQ_ATTR(.max_wr = 16), &tour->srq));
	MUST(vb_modify_srq(tour->srq, &(struct ibv_srq_attr){ .srq_limit = 4 }, IBV_SRQ_LIMIT));
	MUST(vb_query_srq(tour->srq, &attr, sizeof(attr)));
}

static void connect_qps(struct tour *tour)
{
	struct vb_qp_attr attr =
		VB_QP_ATTR(.type = IBV_QPT_UD, .send_cq = tour->cq, .recv_cq = tour->cq);
	struct vb_endpoint endpoint;
	struct ibv_qp_attr state;
	struct ibv_ah *ah;

	MUST(vb_create_qp(tour->pd, &attr, &tour->ud));
	MUST(vb_connect_qp(tour->ud, NULL));
	MUST(vb_qp_endpoint(tour->ud, &endpoint));
	MUST(vb_create_ah_to(tour->ud, &endpoint, &ah));

	attr.type = IBV_QPT_RC;
	attr.srq = tour->srq;
	attr.flags = VB_QP_SIGNAL_ALL;
	MUST(vb_create_qp(tour->pd, &attr, &tour->rc));
	MUST(vb_qp_endpoint(tour->rc, &endpoint));
	MUST(vb_connect_qp(tour->rc, &endpoint));
	MUST(vb_query_qp(tour->rc, &state, sizeof(state), NULL));
	MUST(vb_query_qp_data_in_order(tour->rc, IBV_WR_RDMA_WRITE, 0));
}

/* One refusal of the ledger's, and one of the worker's. */
static void be_refused(const struct tour *tour)
{
	struct vb_endpoint stranger;
	struct vb_srq *srq;
	struct ibv_ah *ah;

	must_refuse(vb_create_srq(tour->pd, NULL, &srq), EDQUOT);
	MUST(vb_qp_endpoint(tour->ud, &stranger));
	stranger.gid[12] = 198;
	must_refuse(vb_create_ah_to(tour->ud, &stranger, &ah), EPERM);
}

static void name_and_return(struct tour *tour, const char *socket)
{
	struct vb_cq *cq;

	MUST(vb_find_cq(tour->held, "cq", &cq));
	MUST(vb_create_cq(vb_context_of_cq(cq), NULL, &cq));
	MUST(vb_name_cq(cq, "second"));
	vb_disconnect(tour->held);
	MUST(vb_attach(socket, &tour->held));
}

/* The one request of the admin socket that verbsctl does not make. */
static void match_tenant(void)
{
	struct vb_tenant_info *tenant;
	struct vb_admin *admin;

	MUST(vb_admin_connect(NULL, &admin));
	MUST(vb_admin_match_tenant(admin, MEMBER_UID, (const gid_t[]){ MEMBER_UID }, 1, &tenant));
	vb_admin_free_tenant(tenant);
	vb_admin_disconnect(admin);
}

int main(int argc, char **argv)
{
	struct tour tour;

	if (argc != 2)
		errx(2, "usage: tour SOCKET");
	open_device(&tour);
	register_memory(&tour);
	make_queues(&tour);
	connect_qps(&tour);
	MUST(vb_attach(argv[1], &tour.held));
	pause_tour();

	be_refused(&tour);
	name_and_return(&tour, argv[1]);
	match_tenant();
	pause_tour();

	vb_disconnect(tour.held);
	vb_disconnect(tour.session);
	return EXIT_SUCCESS;
}
