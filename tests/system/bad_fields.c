/* SPDX-License-Identifier: MIT */
/* Enumerations, flags and counts that are out of range. */
#include <errno.h>
#include <string.h>
#include <verbsd/verbsd.h>

#include "proto/cm.h"
#include "proto/names.h"
#include "tests/harness/scratch.h"
#include "tests/system/sample.h"

/* Valid if it were cut to the 8 bits that verbs has for it. */
#define PAST_8_BITS(value) (0x100 + (value))

static const struct {
	const char *request, *path;
	uint64_t value;
	int error;
} bad_values[] = {
	{ "destroy", "kind", 0, EBADF },
	{ "destroy", "kind", LAST_KIND + 1, EBADF },
	{ "destroy", "kind", UINT32_MAX, EBADF },
	{ "query_port", "port", 2, EINVAL },
	{ "query_port", "port", PAST_8_BITS(1), EINVAL },
	{ "query_pkey", "port", PAST_8_BITS(1), EINVAL },
	{ "query_pkey", "index", 0x10000, EINVAL },
	{ "query_pkey", "index", UINT32_MAX, EINVAL },
	{ "reg_mr", "access", 1U << 31, EINVAL },
	{ "reg_mr", "access", IBV_ACCESS_REMOTE_WRITE, EINVAL },
	{ "reg_mr", "iova", 8, EINVAL },
	{ "rereg_mr", "access", 1U << 31, EINVAL },
	{ "rereg_mr", "access", IBV_ACCESS_REMOTE_WRITE, EINVAL },
	{ "rereg_mr", "access", 0, EOPNOTSUPP },
	{ "rereg_mr", "pd", 0, EBADF },
	{ "reg_dmabuf_mr", "access", IBV_ACCESS_ON_DEMAND, EINVAL },
	{ "reg_dmabuf_mr", "length", UINT64_MAX, EINVAL },
	{ "map_buffer", "read_only", 1, EINVAL },
	{ "open_buffer", "buffer.file", 0, EINVAL },
	{ "open_buffer", "mapping.address", 1, EINVAL },
	{ "alloc_mw", "type", 0, EINVAL },
	{ "alloc_mw", "type", IBV_MW_TYPE_2 + 1, EINVAL },
	{ "alloc_mw", "type", PAST_8_BITS(IBV_MW_TYPE_1), EINVAL },
	{ "advise_mr", "advice", 3, EINVAL },
	{ "advise_mr", "flags", 2, EINVAL },
	{ "advise_mr", "ranges.length", RAW_MR_SIZE + 1, EFAULT },
	{ "advise_mr", "ranges.lkey", 0, EINVAL },
	{ "create_cq", "entries", 0, EINVAL },
	{ "create_cq", "entries", RING_MAX_CQ_ENTRIES + 1, EINVAL },
	{ "create_cq", "entries", UINT32_MAX, EINVAL },
	{ "create_cq", "comp_vector", UINT32_MAX, EINVAL },
	{ "create_cq", "timestamps", 4, EINVAL },
	{ "create_srq", "attr.max_wr", 0, EINVAL },
	{ "create_srq", "attr.max_wr", RING_MAX_DEPTH + 1, EINVAL },
	{ "create_srq", "attr.max_sge", RING_MAX_SGE + 1, EINVAL },
	{ "modify_srq", "mask", IBV_SRQ_MAX_WR, EOPNOTSUPP },
	{ "modify_srq", "attr.srq_limit", UINT32_MAX, EINVAL },
	{ "resize_srq", "max_wr", 0, EINVAL },
	{ "resize_srq", "max_wr", RING_MAX_DEPTH + 1, EINVAL },
	{ "resize_srq", "limit", 65, EINVAL },
	{ "create_qp", "type", 0, EINVAL },
	{ "create_qp", "type", IBV_QPT_RAW_PACKET, EOPNOTSUPP },
	{ "create_qp", "type", PAST_8_BITS(IBV_QPT_RC), EOPNOTSUPP },
	{ "create_qp", "cap.max_send_wr", RING_MAX_DEPTH + 1, EINVAL },
	{ "create_qp", "cap.max_recv_wr", RING_MAX_DEPTH + 1, EINVAL },
	{ "create_qp", "cap.max_send_sge", RING_MAX_SGE + 1, EINVAL },
	{ "create_qp", "cap.max_recv_sge", RING_MAX_SGE + 1, EINVAL },
	{ "create_qp", "cap.max_inline_data", RING_MAX_INLINE + 1, EINVAL },
	{ "modify_qp", "steps.mask", UINT32_MAX, EINVAL },
	{ "modify_qp", "steps.attr.qp_state", IBV_QPS_UNKNOWN, EINVAL },
	{ "modify_qp", "steps.attr.qp_state", UINT32_MAX, EINVAL },
	{ "modify_qp", "steps.attr.port_num", PAST_8_BITS(1), EINVAL },
	{ "modify_qp", "steps.attr.pkey_index", 0x10000, EINVAL },
	{ "modify_qp", "steps.attr.path_mtu", 0, EINVAL },
	{ "modify_qp", "steps.attr.path_mtu", IBV_MTU_4096 + 1, EINVAL },
	{ "modify_qp", "steps.attr.dest_qp_num", 1, EINVAL },
	{ "modify_qp", "steps.attr.dest_qp_num", 0x1000001, EINVAL },
	{ "modify_qp", "steps.attr.max_rd_atomic", PAST_8_BITS(1), EINVAL },
	{ "modify_qp", "steps.attr.timeout", 32, EINVAL },
	{ "modify_qp", "steps.attr.retry_cnt", 8, EINVAL },
	{ "modify_qp", "steps.attr.ah_attr.sgid_index", PAST_8_BITS(0), EINVAL },
	{ "query_data_in_order", "opcode", UINT32_MAX, EINVAL },
	{ "query_data_in_order", "flags", UINT32_MAX, EINVAL },
	{ "set_ece", "ece.vendor_id", 0, EOPNOTSUPP },
	{ "set_ece", "ece.vendor_id", 0x15b3, EINVAL },
	{ "attach_mcast", "group.lid", 0x10000, EINVAL },
	{ "detach_mcast", "group.lid", 0x10000, EINVAL },
	{ "create_ah", "attr.is_global", 0, EINVAL },
	{ "create_ah", "attr.port_num", PAST_8_BITS(1), EINVAL },
	{ "create_ah", "attr.sgid_index", 255, EINVAL },
	{ "create_ah", "attr.sl", 16, EINVAL },
	{ "create_cm_id", "port_space", 0, EINVAL },
	{ "create_cm_id", "port_space", 0x10000 + CM_SPACE_TCP, EINVAL },
	{ "create_cm_id", "qp_type", IBV_QPT_XRC_SEND, EOPNOTSUPP },
	{ "create_cm_id", "qp_type", PAST_8_BITS(IBV_QPT_RC), EOPNOTSUPP },
	{ "bind_cm_id", "address.family", AF_UNIX, EAFNOSUPPORT },
	{ "bind_cm_id", "address.family", 0x10000 + AF_INET, EAFNOSUPPORT },
	{ "bind_cm_id", "address.family", AF_INET6, EINVAL },
	{ "bind_cm_id", "address.port", 0x10000 + 4791, EINVAL },
	{ "resolve_cm_address", "destination.family", AF_UNSPEC, EAFNOSUPPORT },
	{ "resolve_cm_address", "destination.family", AF_IB, EINVAL },
	{ "connect_cm_id", "parameters.qkey", 1U << 31, EPERM },
	{ "set_cm_option", "type_of_service", PAST_8_BITS(0), EINVAL },
	{ "set_cm_option", "ack_timeout", PAST_8_BITS(0), EINVAL },
	{ "post_cm_event", "type", VB__CM_EVENT_TYPE__CM_CONNECT_REQUEST, EINVAL },
	{ "report", "error", 0, EINVAL },
	{ "report", "error", 4096, EINVAL },
};

SCENE_CASE("fields");

TEST(values_out_of_range_are_refused)
{
	scene_enter();
	for (size_t i = 0; i < ARRAY_SIZE(bad_values); i++) {
		_cleanup_(sample_clear) struct sample sample = sample_make(bad_values[i].request);
		_cleanup_(freep) char *what =
			format_string("%s.%s = %#jx", bad_values[i].request, bad_values[i].path,
				      (uintmax_t)bad_values[i].value);

		sample_set(&sample, bad_values[i].path, bad_values[i].value);
		assert_refused(what, sample.body, sample.fd, bad_values[i].error);
		raw_reset_qp(&client, &objects.fresh);
	}
	assert_still_works();
}

TEST(lists_one_too_long_are_refused)
{
	Vb__Sge *range, *ranges[VB_MAX_ADVISE_SGE + 1];
	Vb__ModifyQp__Step *steps[5];
	struct raw_connection connection;
	Vb__AdviseMr advise = VB__ADVISE_MR__INIT;
	Vb__ModifyQp *modify;

	scene_enter();
	range = RAW_MESSAGE(Sge, sge, RAW_SET(addr, RAW_ADDRESS), RAW_SET(length, 1),
			    RAW_SET(lkey, objects.odp_lkey));
	for (size_t i = 0; i < ARRAY_SIZE(ranges); i++)
		ranges[i] = range;
	advise.pd = objects.pd;
	advise.ranges = ranges;
	advise.n_ranges = ARRAY_SIZE(ranges);
	assert_refused("129 ranges", &advise, -1, EINVAL);
	advise.n_ranges--;
	raw_call(&client, &advise, -1);

	/* The step to INIT can be repeated. */
	modify = raw_connection(&connection, &objects, &objects.fresh, &objects.fresh);
	for (size_t i = 0; i < ARRAY_SIZE(steps); i++)
		steps[i] = &connection.steps[0];
	modify->steps = steps;
	modify->n_steps = ARRAY_SIZE(steps);
	assert_refused("5 steps", modify, -1, EINVAL);
	modify->n_steps--;
	raw_call(&client, modify, -1);
}

TEST(gid_of_the_wrong_length_is_refused)
{
	static uint8_t bytes[1000];
	const size_t lengths[] = { 1, 15, 17, sizeof(bytes) };
	Vb__AhAttr address;

	scene_enter();
	address = raw_own_address(&objects);
	memcpy(bytes, objects.gid, sizeof(objects.gid));
	for (size_t i = 0; i < ARRAY_SIZE(lengths); i++) {
		address.dgid = (ProtobufCBinaryData){ lengths[i], bytes };
		assert_refused("a GID that is not 16 bytes",
			       RAW_MESSAGE(CreateAh, create_ah, .pd = objects.pd, .attr = &address),
			       -1, EINVAL);
	}
}

TEST(odd_device_names_are_refused)
{
	_cleanup_(closep) int ring = raw_memfd(RAW_BUFFER_SIZE, RAW_SEALS);
	_cleanup_(freep) char *huge = format_string("soft0%60000s", "");
	const char *const names[] = { huge, "%n%s%s%s", "soft0\nsoft0", "../soft0", "\xff\xfe" };

	scene_enter();
	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		assert_refused("an odd device name",
			       RAW_MESSAGE(OpenDevice, open_device, .name = (char *)names[i]), ring,
			       ENODEV);
	assert_still_works();
}

/* Some of these are valid. None is a violation, and none may upset the worker. */
TEST_LOOP(every_number_survives_the_extremes, 0, SAMPLE_COUNT)
{
	const uint64_t extremes[] = {
		0, 0xff, 0xffff, INT32_MAX, 1U << 31, UINT32_MAX, UINT64_MAX
	};
	struct paths paths;

	scene_enter();
	paths = sample_paths(sample_name(_i));
	for (size_t i = 0; i < paths.count * ARRAY_SIZE(extremes); i++) {
		_cleanup_(sample_clear) struct sample sample = sample_make(sample_name(_i));
		const char *path = paths.of[i / ARRAY_SIZE(extremes)];

		sample_set(&sample, path, extremes[i % ARRAY_SIZE(extremes)]);
		ck_assert_msg(raw_try(&client, sample.body, sample.fd) != RAW_ENDED,
			      "%s.%s ended the session: %s", sample_name(_i), path, client.reason);
		raw_reset_qp(&client, &objects.fresh);
	}
	assert_still_works();
}
