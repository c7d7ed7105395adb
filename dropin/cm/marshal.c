/* SPDX-License-Identifier: MIT */
#include "dropin/cm/marshal.h"

#include <assert.h>
#include <endian.h>
#include <string.h>

#include "base/macro.h"

#define COPY(member) (to->member = from->member)

static_assert(ARRAY_SIZE(((struct cm_paths_response *)0)->paths) == CM_MAX_PATHS, "all paths fit");

bool address_from_kernel(union cm_address *to, const void *from, size_t size)
{
	*to = (union cm_address){};
	if (size > sizeof(*to))
		return false;
	memcpy(to, from, size);
	return size == cm_address_size(to);
}

bool ip_address_from_kernel(union cm_address *to, const struct sockaddr_in6 *from)
{
	const size_t size = from->sin6_family == AF_UNSPEC ? 0
			    : from->sin6_family == AF_INET ? sizeof(struct sockaddr_in)
							   : sizeof(*from);

	return address_from_kernel(to, from, size);
}

void parameters_from_kernel(struct cm_parameters *to, const struct rdma_ucm_conn_param *from,
			    const struct rdma_ucm_ece *ece)
{
	*to = (struct cm_parameters){ .ece_vendor_id = ece->vendor_id,
				      .ece_options = ece->attr_mod };
	COPY(qp_num), COPY(qkey), COPY(srq), COPY(responder_resources), COPY(initiator_depth);
	COPY(flow_control), COPY(retry_count), COPY(rnr_retry_count), COPY(private_data_len);
	memcpy(to->private_data, from->private_data, from->private_data_len);
}

static void ah_attr_to_kernel(struct ib_uverbs_ah_attr *to, const struct ibv_ah_attr *from)
{
	COPY(is_global), COPY(port_num), COPY(dlid), COPY(sl), COPY(src_path_bits);
	COPY(static_rate);
	memcpy(to->grh.dgid, from->grh.dgid.raw, sizeof(to->grh.dgid));
	COPY(grh.sgid_index), COPY(grh.flow_label), COPY(grh.hop_limit), COPY(grh.traffic_class);
}

static void connection_to_kernel(struct rdma_ucm_conn_param *to, const struct cm_parameters *from)
{
	COPY(qp_num), COPY(srq), COPY(responder_resources), COPY(initiator_depth);
	COPY(flow_control), COPY(retry_count), COPY(rnr_retry_count), COPY(private_data_len);
	memcpy(to->private_data, from->private_data, from->private_data_len);
}

static void datagram_to_kernel(struct rdma_ucm_ud_param *to, const struct cm_parameters *from)
{
	COPY(qp_num), COPY(qkey), COPY(private_data_len);
	memcpy(to->private_data, from->private_data, from->private_data_len);
}

void event_to_kernel(struct rdma_ucm_event_resp *to, const struct vbi_cm_event *from)
{
	memset(to, 0, sizeof(*to));
	to->uid = from->tag;
	to->id = from->number;
	to->event = from->type;
	to->status = (uint32_t)from->status;
	to->ece.vendor_id = from->parameters.ece_vendor_id;
	to->ece.attr_mod = from->parameters.ece_options;

	if (from->type == VB__CM_EVENT_TYPE__CM_USER ||
	    from->type == VB__CM_EVENT_TYPE__CM_INTERNAL) {
		memcpy(&to->param, &from->argument, sizeof(from->argument));
	} else if (from->is_datagram) {
		datagram_to_kernel(&to->param.ud, &from->parameters);
		ah_attr_to_kernel(&to->param.ud.ah_attr, &from->ah_attr);
	} else {
		connection_to_kernel(&to->param.conn, &from->parameters);
	}
}

void qp_attr_to_kernel(struct ib_uverbs_qp_attr *to, const struct ibv_qp_attr *from, int mask)
{
	memset(to, 0, sizeof(*to));
	to->qp_attr_mask = (uint32_t)mask;
	COPY(qp_state), COPY(cur_qp_state), COPY(path_mig_state);
	COPY(qp_access_flags), COPY(qkey), COPY(dest_qp_num), COPY(rq_psn), COPY(sq_psn);
	COPY(max_rd_atomic), COPY(max_dest_rd_atomic);
	COPY(min_rnr_timer), COPY(retry_cnt), COPY(rnr_retry), COPY(path_mtu);

	ah_attr_to_kernel(&to->ah_attr, &from->ah_attr);
	COPY(port_num), COPY(pkey_index), COPY(timeout);
	ah_attr_to_kernel(&to->alt_ah_attr, &from->alt_ah_attr);
	COPY(alt_port_num), COPY(alt_pkey_index), COPY(alt_timeout);
}

/* In a path record, the top two bits of these bytes say how the value is meant. */
#define SELECTED(member, byte) (to->member##_selector = (byte) >> 6, to->member = (byte) % 64)

static void unpack_path(struct ib_user_path_rec *to, const struct ibv_path_record *from)
{
	const uint32_t flow_and_hops = be32toh(from->flowlabel_hoplimit);

	memcpy(to->dgid, from->dgid.raw, sizeof(to->dgid));
	memcpy(to->sgid, from->sgid.raw, sizeof(to->sgid));
	COPY(dlid), COPY(slid), COPY(pkey), COPY(preference);
	to->raw_traffic = flow_and_hops >> 31;
	to->flow_label = htobe32(flow_and_hops >> 8 & 0xfffff);
	to->hop_limit = (uint8_t)flow_and_hops;
	to->traffic_class = from->tclass;
	to->reversible = from->reversible_numpath >> 7;
	to->numb_path = from->reversible_numpath & 0x7f;
	to->sl = be16toh(from->qosclass_sl) & 0xf;
	SELECTED(mtu, from->mtu);
	SELECTED(rate, from->rate);
	SELECTED(packet_life_time, from->packetlifetime);
}

void route_to_kernel(struct rdma_ucm_query_route_resp *to, const struct cm_route *from)
{
	struct ib_user_path_rec *first = &to->ib_route[0];

	memset(to, 0, sizeof(*to));
	memcpy(&to->src_addr, &from->source, sizeof(to->src_addr));
	memcpy(&to->dst_addr, &from->destination, sizeof(to->dst_addr));
	to->node_guid = from->guid;
	to->port_num = from->port;

	/* Until there is a path, the first place has what is known of one. */
	memcpy(first->sgid, from->source_gid.raw, sizeof(first->sgid));
	memcpy(first->dgid, from->destination_gid.raw, sizeof(first->dgid));
	first->pkey = htobe16(from->pkey);
	to->num_paths = from->n_paths;
	for (size_t i = 0; i < from->n_paths; i++)
		unpack_path(&to->ib_route[i], &from->paths[i]);
}

static void ends_to_kernel(struct rdma_ucm_query_addr_resp *to, const struct cm_route *from,
			   const union cm_address *source, const union cm_address *destination)
{
	memset(to, 0, sizeof(*to));
	to->node_guid = from->guid;
	to->port_num = from->port;
	to->pkey = htobe16(from->pkey);
	to->src_size = (uint16_t)cm_address_size(source);
	to->dst_size = (uint16_t)cm_address_size(destination);
	memcpy(&to->src_addr, source, to->src_size);
	memcpy(&to->dst_addr, destination, to->dst_size);
}

void addresses_to_kernel(struct rdma_ucm_query_addr_resp *to, const struct cm_route *from)
{
	ends_to_kernel(to, from, &from->source, &from->destination);
}

/* librdmacm reads only the GID of such an address. */
static union cm_address as_gid(const union cm_address *address, const union ibv_gid *gid)
{
	return address->any.sa_family == AF_IB
		       ? *address
		       : (union cm_address){ .ib = { .family = AF_IB, .gid = *gid } };
}

void gids_to_kernel(struct rdma_ucm_query_addr_resp *to, const struct cm_route *from)
{
	const union cm_address source = as_gid(&from->source, &from->source_gid);
	const union cm_address destination = as_gid(&from->destination, &from->destination_gid);

	ends_to_kernel(to, from, &source, &destination);
}

void paths_to_kernel(struct cm_paths_response *to, const struct cm_route *from)
{
	*to = (struct cm_paths_response){ .count = from->n_paths };
	for (size_t i = 0; i < from->n_paths; i++) {
		to->paths[i].flags = IB_PATH_GMP | IB_PATH_PRIMARY | IB_PATH_BIDIRECTIONAL;
		memcpy(to->paths[i].path_rec, &from->paths[i], sizeof(from->paths[i]));
	}
}
