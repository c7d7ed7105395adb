/* SPDX-License-Identifier: MIT */
/* Queries of a device and its ports. */
#include "base/link_speed.h"
#include "dropin/verbs/gid_type.h"
#include "dropin/verbs/newer.h"
#include "dropin/verbs/object.h"
#include "dropin/verbs/ops.h"
#include "proto/port_attr.h"

/* The header's macro goes through the context. The function is for binaries older than that. */
#undef ibv_query_port
#define OLD_PORT_ATTR_SIZE offsetof(struct ibv_port_attr, port_cap_flags2)

static struct vb_context *inner_of(struct ibv_context *context)
{
	return context_of(context)->inner;
}

static int query_device_ex(struct ibv_context *context,
			   const struct ibv_query_device_ex_input *input,
			   struct ibv_device_attr_ex *attr, size_t size)
{
	if (input && input->comp_mask)
		return refuse("ibv_query_device_ex", EINVAL, "the input's comp_mask must be 0");
	return report("ibv_query_device_ex", vb_query_device(inner_of(context), attr, size));
}

int ibv_query_device(struct ibv_context *context, struct ibv_device_attr *device_attr)
{
	struct ibv_device_attr_ex attr;
	const int error = report(__func__, vb_query_device(inner_of(context), &attr, sizeof(attr)));

	if (!error)
		*device_attr = attr.orig_attr;
	return error;
}

static int query_rt_values(struct ibv_context *context, struct ibv_values_ex *values)
{
	static const char verb[] = "ibv_query_rt_values_ex";
	struct timespec raw_clock;
	const int error = report(verb, vb_query_clock(inner_of(context), &raw_clock));

	if (error)
		return error;
	if (values->comp_mask & ~(uint32_t)IBV_VALUES_MASK_RAW_CLOCK)
		return refuse(verb, EINVAL, "comp_mask is 0x%x; pass IBV_VALUES_MASK_RAW_CLOCK",
			      values->comp_mask);
	if (values->comp_mask)
		values->raw_clock = raw_clock;
	return 0;
}

static int query_port(struct ibv_context *context, uint8_t port, struct ibv_port_attr *attr,
		      size_t size)
{
	return report_probe("ibv_query_port", vb_query_port(inner_of(context), port, attr, size));
}

int ibv_query_port(struct ibv_context *context, uint8_t port_num,
		   struct _compat_ibv_port_attr *port_attr)
{
	return query_port(context, port_num, (struct ibv_port_attr *)port_attr, OLD_PORT_ATTR_SIZE);
}

int ibv_query_port_speed(struct ibv_context *context, uint32_t port_num, uint64_t *port_speed)
{
	union port_attr attr;
	int r;

	if (port_num > UINT8_MAX)
		return refuse(__func__, EINVAL, "port numbers go up to 255");
	r = vb_query_port(inner_of(context), (uint8_t)port_num, &attr.verbs, sizeof(attr));
	if (r == 0)
		*port_speed = link_speed_of(attr.active_speed_ex ?: attr.verbs.active_speed,
					    attr.verbs.active_width)
				      .rate;
	return report_probe(__func__, r);
}

int ibv_query_gid(struct ibv_context *context, uint8_t port_num, int index, union ibv_gid *gid)
{
	return minus_one_if(report_probe(
		__func__, vb_query_gid(inner_of(context), port_num, (uint32_t)index, gid)));
}

/* An empty slot is an answer, and programs walk the table to find them. */
static int query_gid_entry(const char *verb, struct ibv_context *context, uint8_t port,
			   uint32_t index, struct ibv_gid_entry *entry, size_t size)
{
	const int r = vb_query_gid_ex(inner_of(context), port, index, entry, size);

	return r == -ENODATA ? report_in(VOICE_NONE, verb, r) : report_probe(verb, r);
}

int _ibv_query_gid_ex(struct ibv_context *context, uint32_t port_num, uint32_t gid_index,
		      struct ibv_gid_entry *entry, uint32_t flags, size_t entry_size)
{
	static const char verb[] = "ibv_query_gid_ex";

	if (flags)
		return refuse(verb, EINVAL, "flags must be 0");
	if (port_num > UINT8_MAX)
		return refuse(verb, EINVAL, "there is no port %u", port_num);
	return query_gid_entry(verb, context, (uint8_t)port_num, gid_index, entry, entry_size);
}

int ibv_query_gid_type(struct ibv_context *context, uint8_t port, unsigned int index,
		       enum sysfs_gid_type *type)
{
	struct ibv_gid_entry entry = {};
	const int error = query_gid_entry(__func__, context, port, index, &entry, sizeof(entry));

	if (error && error != ENODATA)
		return -1;
	*type = entry.gid_type == IBV_GID_TYPE_ROCE_V2 ? SYSFS_ROCE_V2 : SYSFS_IB_OR_ROCE_V1;
	return 0;
}

ssize_t _ibv_query_gid_table(struct ibv_context *context, struct ibv_gid_entry *entries,
			     size_t max_entries, uint32_t flags, size_t entry_size)
{
	static const char verb[] = "ibv_query_gid_table";
	int r;

	if (flags)
		return -refuse(verb, EINVAL, "flags must be 0");
	r = vb_query_gid_table(inner_of(context), entries, max_entries, entry_size);
	report_probe(verb, r);
	return r;
}

int ibv_query_pkey(struct ibv_context *context, uint8_t port_num, int index, __be16 *pkey)
{
	return minus_one_if(report_probe(
		__func__, vb_query_pkey(inner_of(context), port_num, (uint32_t)index, pkey)));
}

int ibv_get_pkey_index(struct ibv_context *context, uint8_t port_num, __be16 pkey)
{
	struct ibv_port_attr port;

	if (report(__func__, vb_query_port(inner_of(context), port_num, &port, sizeof(port))))
		return -1;

	for (uint16_t index = 0; index < port.pkey_tbl_len; index++) {
		__be16 entry;

		if (report(__func__, vb_query_pkey(inner_of(context), port_num, index, &entry)))
			return -1;
		if (entry == pkey)
			return index;
	}
	refuse_in(VOICE_NONE, __func__, ENOENT, "port %u has no such P_Key", port_num);
	return -1;
}

void query_set_ops(struct verbs_context *verbs)
{
	verbs->query_device_ex = query_device_ex;
	verbs->query_rt_values = query_rt_values;
	verbs->query_port = query_port;
	verbs->context.ops._compat_query_device = ibv_query_device;
	verbs->context.ops._compat_query_port = ibv_query_port;
}
