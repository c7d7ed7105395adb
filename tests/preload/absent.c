/* SPDX-License-Identifier: MIT */
/* What verbsd lacks is refused and not advertised, and no entry of the ops tables is forgotten. */
#include <dlfcn.h>
#include <string.h>

#include "tests/preload/real.h"
#include "tests/preload/rig.h"

/* Each pointer from `start` to `end` is set, but for those at `empty`. */
static void expect_filled(const void *table, size_t start, size_t end, const size_t *empty,
			  size_t n_empty)
{
	for (size_t offset = start; offset < end; offset += sizeof(void *)) {
		bool may_be_empty = false;
		void *entry;

		memcpy(&entry, (const char *)table + offset, sizeof(entry));
		for (size_t i = 0; i < n_empty; i++)
			may_be_empty |= empty[i] == offset;
		ck_assert_msg(!entry == may_be_empty, "the entry at offset %zu is %p", offset,
			      entry);
	}
}

RIG_CASE("absent");

/* These entries are never called, or take an object that a program cannot get. */
TEST(the_context_has_each_op_of_the_header)
{
#define AT(member) offsetof(struct verbs_context, member)
#define OLD(member) AT(context.ops._compat_##member)
	static const size_t empty[] = {
		AT(read_counters),
		AT(attach_counters_point_flow),
		AT(destroy_counters),
		AT(reg_dm_mr),
		AT(free_dm),
		AT(modify_flow_action_esp),
		AT(destroy_flow_action),
		AT(destroy_rwq_ind_table),
		AT(destroy_wq),
		AT(modify_wq),
		AT(ibv_destroy_flow),
		AT(ABI_placeholder2),
		AT(ABI_placeholder1),
		AT(close_xrcd),
		OLD(alloc_pd),
		OLD(dealloc_pd),
		OLD(reg_mr),
		OLD(rereg_mr),
		OLD(dereg_mr),
		OLD(create_cq),
		OLD(cq_event),
		OLD(resize_cq),
		OLD(destroy_cq),
		OLD(create_srq),
		OLD(modify_srq),
		OLD(query_srq),
		OLD(destroy_srq),
		OLD(create_qp),
		OLD(query_qp),
		OLD(modify_qp),
		OLD(destroy_qp),
		OLD(create_ah),
		OLD(destroy_ah),
		OLD(attach_mcast),
		OLD(detach_mcast),
		OLD(async_event),
	};
	const struct verbs_context *verbs = verbs_get_ctx(rig.context);

	/* The header calls none of the later ones: they have exported functions. */
	expect_filled(verbs, AT(query_port), AT(close_xrcd), empty, ARRAY_SIZE(empty));
	expect_filled(verbs, AT(context.ops), AT(context.cmd_fd), empty, ARRAY_SIZE(empty));
#undef AT
}

/* These need a flag that is refused at the creation, and so do those of later headers. */
TEST(extended_queues_have_each_op_of_the_header)
{
#define QP(member) offsetof(struct ibv_qp_ex, wr_##member)
#define CQ(member) offsetof(struct ibv_cq_ex, member)
	static const size_t of_qp[] = { QP(send_tso), QP(set_xrc_srqn) };
	static const size_t of_cq[] = { CQ(read_cvlan), CQ(read_flow_tag), CQ(read_tm_info) };

	expect_filled(ibv_qp_to_qp_ex(rig.sender), QP(atomic_cmp_swp),
		      QP(atomic_write) + sizeof(void *), of_qp, ARRAY_SIZE(of_qp));
	expect_filled(ibv_create_cq_ex(rig.context, &(struct ibv_cq_init_attr_ex){ .cqe = 1 }),
		      CQ(start_poll), sizeof(struct ibv_cq_ex), of_cq, ARRAY_SIZE(of_cq));
}

TEST(lacking_flags_are_refused_at_the_creation)
{
	struct ibv_qp_init_attr_ex qp = qp_attr(rig.pd, rig.send_cq, IBV_QPT_UC);
	struct ibv_cq_init_attr_ex cq = { .cqe = 1, .wc_flags = IBV_WC_EX_WITH_CVLAN };

	expect_no_object(ibv_create_cq_ex(rig.context, &cq), "no VLANs");
	cq = (struct ibv_cq_init_attr_ex){ .cqe = 1,
					   .comp_mask = IBV_CQ_INIT_ATTR_MASK_FLAGS,
					   .flags = IBV_CREATE_CQ_ATTR_IGNORE_OVERRUN };
	expect_no_object(ibv_create_cq_ex(rig.context, &cq), "flags is 0x2");

	qp.send_ops_flags = IBV_QP_EX_WITH_RDMA_READ;
	expect_no_object(ibv_create_qp_ex(rig.context, &qp), "send_ops_flags 0x10");
	qp.qp_type = IBV_QPT_RC;
	qp.send_ops_flags = IBV_QP_EX_WITH_TSO;
	expect_no_object(ibv_create_qp_ex(rig.context, &qp), "send_ops_flags 0x400");
	qp.comp_mask |= IBV_QP_INIT_ATTR_MAX_TSO_HEADER;
	expect_no_object(ibv_create_qp_ex(rig.context, &qp), "comp_mask is");
	qp.qp_type = IBV_QPT_RAW_PACKET;
	expect_no_object(ibv_create_qp_ex(rig.context, &qp), "use RC, UC or UD");
}

TEST(lacking_verbs_are_refused)
{
	struct ibv_context *context = rig.context;

	expect_no_object(ibv_open_xrcd(context, &(struct ibv_xrcd_init_attr){}), "no XRC");
	expect_no_object(ibv_open_qp(context, &(struct ibv_qp_open_attr){}), "no XRC");
	expect_no_object(ibv_create_srq_ex(context, &(struct ibv_srq_init_attr_ex){}), "XRC");
	expect_no_object(ibv_alloc_dm(context, &(struct ibv_alloc_dm_attr){}), "no device memory");
	expect_no_object(ibv_alloc_null_mr(rig.pd), "no null MRs");
	expect_no_object(ibv_create_wq(context, &(struct ibv_wq_init_attr){}), "no work queues");
	expect_no_object(ibv_create_flow(rig.sender, &(struct ibv_flow_attr){}), "no flow");
	expect_no_object(ibv_import_device(context->cmd_fd), "between processes");
	expect_no_object(ibv_import_pd(context, rig.pd->handle), "between processes");
	expect_no_object(ibv_import_mr(rig.pd, rig.mr->handle), "between processes");
	expect_no_verb(ibv_modify_cq(rig.send_cq, &(struct ibv_modify_cq_attr){}), "moderation");
}

TEST(lacking_verbs_are_not_advertised)
{
	const uint32_t flags = IBV_DEVICE_XRC | IBV_DEVICE_RESIZE_MAX_WR | IBV_DEVICE_UD_IP_CSUM |
			       IBV_DEVICE_MANAGED_FLOW_STEERING;
	struct ibv_device_attr_ex attr;

	expect_zero(ibv_query_device_ex(rig.context, NULL, &attr));
	expect_zero(attr.orig_attr.device_cap_flags & flags);
	expect_zero(attr.orig_attr.max_fmr | attr.orig_attr.max_raw_ethy_qp);
	expect_zero(attr.max_dm_size | attr.xrc_odp_caps | attr.max_wq_type_rq |
		    attr.tm_caps.max_num_tags | attr.tso_caps.max_tso |
		    attr.cq_mod_caps.max_cq_count | attr.packet_pacing_caps.supported_qpts);
}

static void *look_up(void *library, const char *name, const char *version)
{
	void *function = dlvsym(library, name, version);

	ck_assert_msg(function, "%s@%s is missing", name, version);
	return function;
}

TEST(the_old_abi_is_refused)
{
	void *(*old_list)(int *) = look_up(RTLD_DEFAULT, "ibv_get_device_list", "IBVERBS_1.0");

	expect_null(old_list(NULL), EOPNOTSUPP, "libibverbs 1.0");
}

TEST(the_real_library_opens_no_device, .omit_if = rig_is_soft())
{
	struct ibv_device **list = REAL(ibv_get_device_list)(NULL);

	expect_said("goes around verbsd");
	ck_assert(list && list[0]);
	expect_null(REAL(ibv_open_device)(list[0]), EOPNOTSUPP, "went around verbsd");
}
