/* SPDX-License-Identifier: MIT */
#include "proto/convert.h"

#include <endian.h>
#include <stdio.h>
#include <string.h>

/* clang-format off */

/* The numbers of each struct: F(name) where both sides agree on it, else AS(message's, struct's). */
#define F(name) AS(name, name)

#define ODP_CAPS_FIELDS \
	AS(general, general_caps) AS(rc, per_transport_caps.rc_odp_caps) \
	AS(uc, per_transport_caps.uc_odp_caps) AS(ud, per_transport_caps.ud_odp_caps)

#define DEVICE_ATTR_FIELDS \
	F(max_mr_size) F(page_size_cap) F(vendor_id) F(vendor_part_id) F(hw_ver) F(max_qp) \
	F(max_qp_wr) F(device_cap_flags) F(max_sge) F(max_sge_rd) F(max_cq) F(max_cqe) F(max_mr) \
	F(max_pd) F(max_qp_rd_atom) F(max_res_rd_atom) F(max_qp_init_rd_atom) F(atomic_cap) \
	F(max_ah) F(max_srq) F(max_srq_wr) F(max_srq_sge) F(max_pkeys) F(local_ca_ack_delay) \
	F(phys_port_cnt) F(max_mw) F(max_mcast_grp) F(max_mcast_qp_attach) \
	F(max_total_mcast_qp_attach)

#define V(field) AS(field, verbs.field)
#define PORT_ATTR_FIELDS \
	V(state) V(max_mtu) V(active_mtu) V(gid_tbl_len) V(port_cap_flags) V(max_msg_sz) \
	V(bad_pkey_cntr) V(qkey_viol_cntr) V(pkey_tbl_len) V(lid) V(sm_lid) V(lmc) V(max_vl_num) \
	V(sm_sl) V(subnet_timeout) V(init_type_reply) V(active_width) V(active_speed) \
	V(phys_state) V(link_layer) V(flags) V(port_cap_flags2) F(active_speed_ex)

#define GID_ENTRY_FIELDS F(gid_index) F(port_num) F(gid_type) F(ndev_ifindex)

#define AH_ATTR_FIELDS \
	AS(flow_label, grh.flow_label) AS(sgid_index, grh.sgid_index) \
	AS(hop_limit, grh.hop_limit) AS(traffic_class, grh.traffic_class) \
	F(dlid) F(sl) F(src_path_bits) F(static_rate) F(is_global) F(port_num)

#define QP_CAP_FIELDS \
	F(max_send_wr) F(max_recv_wr) F(max_send_sge) F(max_recv_sge) F(max_inline_data)

#define QP_ATTR_FIELDS \
	F(qp_state) F(cur_qp_state) F(path_mtu) F(path_mig_state) F(qkey) F(rq_psn) F(sq_psn) \
	F(dest_qp_num) F(qp_access_flags) F(pkey_index) F(alt_pkey_index) F(en_sqd_async_notify) \
	F(sq_draining) F(max_rd_atomic) F(max_dest_rd_atomic) F(min_rnr_timer) F(port_num) \
	F(timeout) F(retry_cnt) F(rnr_retry) F(alt_port_num) F(alt_timeout) F(rate_limit)

#define SRQ_ATTR_FIELDS F(max_wr) F(max_sge) F(srq_limit)

#define SGE_FIELDS F(addr) F(length) F(lkey)

/* clang-format on */

#define AS(field, member) to->has_##field = (to->field = from->member) != 0;

static ProtobufCBinaryData gid_to_wire(const union ibv_gid *gid)
{
	return (ProtobufCBinaryData){ .len = sizeof(gid->raw), .data = (uint8_t *)gid->raw };
}

void odp_caps_to_wire(Vb__OdpCaps *to, const struct ibv_odp_caps *from)
{
	vb__odp_caps__init(to);
	ODP_CAPS_FIELDS
}

void device_attr_to_wire(Vb__DeviceAttr *to, const struct ibv_device_attr *from)
{
	vb__device_attr__init(to);
	to->fw_ver = (char *)from->fw_ver;
	to->has_node_guid = to->has_sys_image_guid = true;
	to->node_guid = be64toh(from->node_guid);
	to->sys_image_guid = be64toh(from->sys_image_guid);
	DEVICE_ATTR_FIELDS
}

void port_attr_to_wire(Vb__PortAttr *to, const union port_attr *from)
{
	vb__port_attr__init(to);
	PORT_ATTR_FIELDS
}

void gid_entry_to_wire(Vb__GidEntry *to, const struct ibv_gid_entry *from)
{
	vb__gid_entry__init(to);
	to->has_gid = true;
	to->gid = gid_to_wire(&from->gid);
	GID_ENTRY_FIELDS
}

void ah_attr_to_wire(Vb__AhAttr *to, const struct ibv_ah_attr *from)
{
	vb__ah_attr__init(to);
	to->has_dgid = from->is_global;
	to->dgid = gid_to_wire(&from->grh.dgid);
	AH_ATTR_FIELDS
}

void qp_cap_to_wire(Vb__QpCap *to, const struct ibv_qp_cap *from)
{
	vb__qp_cap__init(to);
	QP_CAP_FIELDS
}

/* NULL if it is all zeroes. Most QPs have no alternate path, and an empty one costs a query 3%. */
static Vb__AhAttr *path_to_wire(Vb__AhAttr *to, const struct ibv_ah_attr *from)
{
	static const uint8_t zeroes[sizeof(*from)];

	if (memcmp((const uint8_t *)from, zeroes, sizeof(zeroes)) == 0)
		return NULL;
	ah_attr_to_wire(to, from);
	return to;
}

void qp_attr_to_wire(struct wire_qp_attr *wire, const struct ibv_qp_attr *from)
{
	Vb__QpAttr *to = &wire->attr;

	vb__qp_attr__init(to);
	qp_cap_to_wire(to->cap = &wire->cap, &from->cap);
	ah_attr_to_wire(to->ah_attr = &wire->path, &from->ah_attr);
	to->alt_ah_attr = path_to_wire(&wire->alt_path, &from->alt_ah_attr);
	QP_ATTR_FIELDS
}

void srq_attr_to_wire(Vb__SrqAttr *to, const struct ibv_srq_attr *from)
{
	vb__srq_attr__init(to);
	SRQ_ATTR_FIELDS
}

void sge_to_wire(Vb__Sge *to, const struct ibv_sge *from)
{
	vb__sge__init(to);
	SGE_FIELDS
}

#undef AS
#define AS(field, member)                                 \
	to->member = (__typeof__(to->member))from->field; \
	lost |= (uint64_t)to->member ^ from->field;

/* The body of each function below. `also` converts what is not a number. */
#define FROM_WIRE(fields, also)                         \
	uint64_t lost = 0;                              \
                                                        \
	memset(to, 0, sizeof(*to));                     \
	if (!from)                                      \
		return true;                            \
	fields /* NOLINT(bugprone-macro-parentheses) */ \
		return !lost &&                         \
		(also)

static bool gid_from_wire(union ibv_gid *to, ProtobufCBinaryData from)
{
	if (from.len != sizeof(to->raw))
		return from.len == 0;
	memcpy(to->raw, from.data, sizeof(to->raw));
	return true;
}

static bool identity_from_wire(struct ibv_device_attr *to, const Vb__DeviceAttr *from)
{
	const char *version = from->fw_ver ? from->fw_ver : "";

	to->node_guid = htobe64(from->node_guid);
	to->sys_image_guid = htobe64(from->sys_image_guid);
	return snprintf(to->fw_ver, sizeof(to->fw_ver), "%s", version) < (int)sizeof(to->fw_ver);
}

bool odp_caps_from_wire(struct ibv_odp_caps *to, const Vb__OdpCaps *from)
{
	FROM_WIRE(ODP_CAPS_FIELDS, true);
}

bool device_attr_from_wire(struct ibv_device_attr *to, const Vb__DeviceAttr *from)
{
	FROM_WIRE(DEVICE_ATTR_FIELDS, identity_from_wire(to, from));
}

bool port_attr_from_wire(union port_attr *to, const Vb__PortAttr *from)
{
	FROM_WIRE(PORT_ATTR_FIELDS, true);
}

bool gid_entry_from_wire(struct ibv_gid_entry *to, const Vb__GidEntry *from)
{
	FROM_WIRE(GID_ENTRY_FIELDS, gid_from_wire(&to->gid, from->gid));
}

bool ah_attr_from_wire(struct ibv_ah_attr *to, const Vb__AhAttr *from)
{
	FROM_WIRE(AH_ATTR_FIELDS, gid_from_wire(&to->grh.dgid, from->dgid));
}

bool qp_cap_from_wire(struct ibv_qp_cap *to, const Vb__QpCap *from)
{
	FROM_WIRE(QP_CAP_FIELDS, true);
}

bool qp_attr_from_wire(struct ibv_qp_attr *to, const Vb__QpAttr *from)
{
	FROM_WIRE(QP_ATTR_FIELDS, qp_cap_from_wire(&to->cap, from->cap) &&
					  ah_attr_from_wire(&to->ah_attr, from->ah_attr) &&
					  ah_attr_from_wire(&to->alt_ah_attr, from->alt_ah_attr));
}

bool srq_attr_from_wire(struct ibv_srq_attr *to, const Vb__SrqAttr *from)
{
	FROM_WIRE(SRQ_ATTR_FIELDS, true);
}

bool sge_from_wire(struct ibv_sge *to, const Vb__Sge *from)
{
	FROM_WIRE(SGE_FIELDS, true);
}
