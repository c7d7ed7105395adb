/* SPDX-License-Identifier: MIT */
/* An on-demand MR: require the device's own paging, settle for less, and prefetch. */
#include "example.h"

#define SIZE (8U << 20)
#define MESSAGE (64U << 10)

static struct vb_mr *register_on_demand(struct vb_pd *pd, void *data)
{
	const unsigned int access = IBV_ACCESS_ON_DEMAND | IBV_ACCESS_LOCAL_WRITE;
	const struct vb_mr_attr attr =
		VB_MR_ATTR(.address = data, .length = SIZE, .access = access,
			   .rc_odp_caps = IBV_ODP_SUPPORT_SEND | IBV_ODP_SUPPORT_RECV);
	struct vb_mr *mr;
	int result = vb_reg_mr_ex(pd, &attr, &mr);

	/* With no requirement, verbsd pins what the device cannot page. */
	if (result == -EOPNOTSUPP) {
		printf("refused: %s\n", vb_last_error());
		result = vb_reg_mr(pd, data, SIZE, access, &mr);
	}
	must(result);
	return mr;
}

int main(int argc, char **argv)
{
	const struct example example = example_open(argc, argv);
	struct vb_odp_caps caps = VB_ODP_CAPS();
	struct ibv_sge landing;
	struct vb_mr *mr;
	void *data;

	must(vb_query_odp_caps(example.context, &caps));
	printf("RC paging capabilities: %#x usable, %#x native\n",
	       caps.usable.per_transport_caps.rc_odp_caps,
	       caps.native.per_transport_caps.rc_odp_caps);

	must(vb_alloc_buffer(example.session, SIZE, 0, &data));
	mr = register_on_demand(example.pd, data);

	/* The flush flag waits until the pages are there, so the receive takes no page fault. */
	landing = (struct ibv_sge){ (uintptr_t)data + SIZE / 2, MESSAGE, vb_mr_lkey(mr) };
	must(vb_advise_mr(example.pd, IBV_ADVISE_MR_ADVICE_PREFETCH_WRITE, IBV_ADVISE_MR_FLAG_FLUSH,
			  &landing, 1));

	loop_send(loop_open(example.context, example.pd), mr, memset(data, 1, MESSAGE),
		  (char *)data + SIZE / 2, MESSAGE);
	printf("%u bytes through an on-demand MR (%s)\n", MESSAGE,
	       vb_support_str(vb_mr_support(mr)));

	vb_disconnect(example.session);
	return EXIT_SUCCESS;
}
