/* SPDX-License-Identifier: MIT */
/* Builds the samples, and reaches their fields through protobuf-c's descriptors. */
#include "tests/system/sample.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "proto/cm.h"
#include "tests/harness/scratch.h"

const char *sample_name(int index)
{
	const ProtobufCFieldDescriptor *field = &vb__request__descriptor.fields[index + 1];

	return field[field->id < FIRST_HELD_REQUEST ? 0 : HELD_REQUESTS].name;
}

bool sample_needs_cm_state(const char *name)
{
	const uint32_t id =
		protobuf_c_message_descriptor_get_field_by_name(&vb__request__descriptor, name)->id;

	return id >= VB__REQUEST__BODY_BIND_CM_ID && id <= VB__REQUEST__BODY_LEAVE_CM_GROUP;
}

static void *copy_message(const ProtobufCMessage *message)
{
	uint8_t bytes[1024];

	ck_assert_uint_le(protobuf_c_message_get_packed_size(message), sizeof(bytes));
	return protobuf_c_message_unpack(message->descriptor, NULL,
					 protobuf_c_message_pack(message, bytes), bytes);
}

/* One size is enough for each request that takes one. */
static int memfd_for(const char *name)
{
	const char *const takers[] = { "open_device", "alloc_td",      "map_buffer", "create_cq",
				       "resize_cq",   "reg_dmabuf_mr", "open_buffer" };

	for (size_t i = 0; i < ARRAY_SIZE(takers); i++)
		if (strcmp(name, takers[i]) == 0)
			return raw_memfd(RAW_BUFFER_SIZE, RAW_SEALS);
	return strcmp(name, "size_memfd") == 0 ? raw_memfd(0, 0) : -1;
}

static int descriptor_for(const char *name)
{
	int ends[2];

	if (strcmp(name, "sift_events") != 0)
		return memfd_for(name);
	ck_assert_int_eq(pipe2(ends, O_CLOEXEC), 0);
	close(ends[1]);
	return ends[0];
}

/* The one of them that goes in this field of Request, or NULL. */
static void *copy_body(const ProtobufCFieldDescriptor *field, const void *const *bodies,
		       size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (((const ProtobufCMessage *)bodies[i])->descriptor == field->descriptor)
			return copy_message(bodies[i]);
	return NULL;
}

static void *verbs_body(const ProtobufCFieldDescriptor *field)
{
	const struct raw_objects *o = &objects;
	Vb__AhAttr address = raw_own_address(o);
	Vb__SrqAttr *srq = RAW_MESSAGE(SrqAttr, srq_attr, RAW_SET(max_wr, 4), RAW_SET(max_sge, 1));
	Vb__QpCap *cap =
		RAW_MESSAGE(QpCap, qp_cap, RAW_SET(max_send_wr, 4), RAW_SET(max_recv_wr, 4),
			    RAW_SET(max_send_sge, 1), RAW_SET(max_recv_sge, 1));
	Vb__Sge *range = RAW_MESSAGE(Sge, sge, RAW_SET(addr, RAW_ADDRESS), RAW_SET(length, 1),
				     RAW_SET(lkey, o->odp_lkey));
	Vb__MapBuffer *file = RAW_MESSAGE(MapBuffer, map_buffer, .address = RAW_ADDRESS + 2 * GIB,
					  .length = RAW_BUFFER_SIZE, RAW_SET(file, true));
	Vb__Mapping *mapping = RAW_MESSAGE(Mapping, mapping, RAW_SET(segment, 1));
	Vb__Ece *ece = RAW_MESSAGE(Ece, ece, .vendor_id = 0xffffff, .options = 1);
	Vb__McastGroup *group =
		RAW_MESSAGE(McastGroup, mcast_group, .gid = { 16, (uint8_t[16]){ 0xff, 0x0e } });
	struct raw_connection connection;
	const void *const bodies[] = {
		RAW_MESSAGE(Destroy, destroy, .kind = VB__KIND__KIND_AH, .handle = o->ah),
		RAW_MESSAGE(QueryTenant, query_tenant),
		RAW_MESSAGE(Refusal, refusal, .error = EINVAL, .reason = (char *)"a report"),
		RAW_MESSAGE(ListDevices, list_devices),
		RAW_MESSAGE(OpenDevice, open_device, .name = (char *)"soft0"),
		RAW_MESSAGE(QueryFeatures, query_features, .context = o->context),
		RAW_MESSAGE(QueryPort, query_port, .context = o->context, .port = 1),
		RAW_MESSAGE(QueryPkey, query_pkey, .context = o->context, .port = 1),
		RAW_MESSAGE(LookUp, look_up, RAW_SET(list, true),
			    .path = (char *)"/sys/devices/virtual/infiniband_soft/soft0/adapter/"
					    "infiniband/soft0/ports/1/gids"),
		RAW_MESSAGE(ListHosts, list_hosts, .context = o->context),
		RAW_MESSAGE(QueryClock, query_clock, .context = o->context),
		RAW_MESSAGE(AllocPd, alloc_pd, .context = o->context),
		RAW_MESSAGE(AllocTd, alloc_td, .context = o->context),
		RAW_MESSAGE(AllocParentDomain, alloc_parent_domain, .pd = o->pd),
		RAW_MESSAGE(SizeMemfd, size_memfd, .size = RAW_BUFFER_SIZE),
		RAW_MESSAGE(MapBuffer, map_buffer, .address = RAW_ADDRESS + GIB,
			    .length = RAW_BUFFER_SIZE),
		RAW_MESSAGE(OpenBuffer, open_buffer, .buffer = file, .mapping = mapping),
		RAW_MESSAGE(RegMr, reg_mr, .pd = o->pd, .address = RAW_ADDRESS, .length = 1),
		RAW_MESSAGE(ReregMr, rereg_mr, .mr = o->odp_mr, .pd = o->pd,
			    .access = IBV_ACCESS_ON_DEMAND),
		RAW_MESSAGE(RegDmabufMr, reg_dmabuf_mr, .pd = o->pd, .length = 1),
		RAW_MESSAGE(ProbeDmabuf, probe_dmabuf, .pd = o->pd),
		RAW_MESSAGE(AdviseMr, advise_mr, .pd = o->pd, .n_ranges = 1, .ranges = &range),
		RAW_MESSAGE(CreateChannel, create_channel, .context = o->context),
		RAW_MESSAGE(CreateCq, create_cq, .context = o->context, .entries = 4),
		RAW_MESSAGE(ResizeCq, resize_cq, .cq = o->domain_cq.handle, .entries = 4),
		RAW_MESSAGE(SetCqChannel, set_cq_channel, .cq = o->domain_cq.handle,
			    .channel = o->channel),
		RAW_MESSAGE(ArmCq, arm_cq, .cq = o->cq.handle),
		RAW_MESSAGE(SiftEvents, sift_events, .owner = o->channel),
		RAW_MESSAGE(CreateSrq, create_srq, .pd = o->pd, .attr = srq),
		RAW_MESSAGE(ModifySrq, modify_srq, .srq = o->srq, .attr = srq,
			    .mask = IBV_SRQ_LIMIT),
		RAW_MESSAGE(ResizeSrq, resize_srq, .srq = o->srq, .max_wr = 64),
		RAW_MESSAGE(QuerySrq, query_srq, .srq = o->srq),
		RAW_MESSAGE(CreateQp, create_qp, .pd = o->pd, .type = IBV_QPT_RC,
			    .send_cq = o->cq.handle, .recv_cq = o->cq.handle, .cap = cap),
		raw_connection(&connection, o, &o->fresh, &o->fresh),
		RAW_MESSAGE(QueryQp, query_qp, .qp = o->rc.handle),
		RAW_MESSAGE(QueryDataInOrder, query_data_in_order, .qp = o->rc.handle),
		RAW_MESSAGE(QueryEce, query_ece, .qp = o->fresh.handle),
		RAW_MESSAGE(SetEce, set_ece, .qp = o->fresh.handle, .ece = ece),
		RAW_MESSAGE(AttachMcast, attach_mcast, .qp = o->ud.handle, .group = group),
		RAW_MESSAGE(DetachMcast, detach_mcast, .qp = o->ud.handle, .group = group),
		RAW_MESSAGE(CreateAh, create_ah, .pd = o->pd, .attr = &address),
		RAW_MESSAGE(AllocMw, alloc_mw, .pd = o->pd, .type = IBV_MW_TYPE_1),
	};

	return copy_body(field, bodies, ARRAY_SIZE(bodies));
}

static void *cm_body(const ProtobufCFieldDescriptor *field)
{
	const struct raw_objects *o = &objects;
	Vb__CmAddress *host = RAW_MESSAGE(CmAddress, cm_address, .family = AF_INET,
					  .address = { 4, (uint8_t[]){ 127, 0, 0, 1 } });
	Vb__CmAddress *cm_group = RAW_MESSAGE(CmAddress, cm_address, .family = AF_INET,
					      .address = { 4, (uint8_t[]){ 239, 1, 2, 3 } });
	Vb__CmParameters *parameters =
		RAW_MESSAGE(CmParameters, cm_parameters, RAW_SET(qp_num, o->fresh.number));
	const void *const bodies[] = {
		RAW_MESSAGE(CreateCmChannel, create_cm_channel),
		RAW_MESSAGE(CreateCmId, create_cm_id, .channel = o->cm_channel,
			    .port_space = CM_SPACE_IB, RAW_SET(qp_type, IBV_QPT_RC)),
		RAW_MESSAGE(BindCmId, bind_cm_id, .id = o->cm_id, .address = host),
		RAW_MESSAGE(ResolveCmAddress, resolve_cm_address, .id = o->cm_id,
			    .destination = host, RAW_SET(timeout_ms, RAW_PATIENCE_MS)),
		RAW_MESSAGE(ResolveCmRoute, resolve_cm_route, .id = o->cm_id,
			    RAW_SET(timeout_ms, RAW_PATIENCE_MS)),
		RAW_MESSAGE(QueryCmRoute, query_cm_route, .id = o->cm_id),
		RAW_MESSAGE(ListenCmId, listen_cm_id, .id = o->cm_id),
		RAW_MESSAGE(ConnectCmId, connect_cm_id, .id = o->cm_id, .parameters = parameters),
		RAW_MESSAGE(AcceptCmId, accept_cm_id, .id = o->cm_id, .parameters = parameters),
		RAW_MESSAGE(RejectCmId, reject_cm_id, .id = o->cm_id),
		RAW_MESSAGE(DisconnectCmId, disconnect_cm_id, .id = o->cm_id),
		RAW_MESSAGE(QueryCmQpStep, query_cm_qp_step, .id = o->cm_id, .state = IBV_QPS_INIT),
		RAW_MESSAGE(NotifyCmId, notify_cm_id, .id = o->cm_id, .event = IBV_EVENT_COMM_EST),
		RAW_MESSAGE(SetCmOption, set_cm_option, .id = o->cm_id,
			    .option_case = VB__SET_CM_OPTION__OPTION_TYPE_OF_SERVICE),
		RAW_MESSAGE(MigrateCmId, migrate_cm_id, .id = o->cm_id, .channel = o->cm_channel),
		RAW_MESSAGE(JoinCmGroup, join_cm_group, .id = o->cm_id, .address = cm_group),
		RAW_MESSAGE(LeaveCmGroup, leave_cm_group, .id = o->cm_id, .group = 1),
		RAW_MESSAGE(PostCmEvent, post_cm_event, .id = o->cm_id,
			    .type = VB__CM_EVENT_TYPE__CM_USER),
		RAW_MESSAGE(TakeCmEvent, take_cm_event, .channel = o->cm_channel),
	};

	return copy_body(field, bodies, ARRAY_SIZE(bodies));
}

struct sample sample_make(const char *name)
{
	const ProtobufCFieldDescriptor *field =
		protobuf_c_message_descriptor_get_field_by_name(&vb__request__descriptor, name);
	void *body;

	ck_assert_ptr_nonnull(field);
	body = verbs_body(field) ?: cm_body(field);
	ck_assert_msg(body, "the request %s has no sample: add one", name);
	return (struct sample){ body, descriptor_for(name) };
}

void sample_clear(struct sample *sample)
{
	protobuf_c_message_free_unpacked(sample->body, NULL);
	closep(&sample->fd);
}

static void *member(const void *message, unsigned int offset)
{
	return (char *)message + offset;
}

/* The messages in a field: any number of a repeated one, or else 0 or 1. */
static size_t children(const void *message, const ProtobufCFieldDescriptor *field, void ***list)
{
	*list = member(message, field->offset);
	if (field->label != PROTOBUF_C_LABEL_REPEATED)
		return **list != NULL;
	*list = **list;
	return *(size_t *)member(message, field->quantifier_offset);
}

static void set_number(void *message, const ProtobufCFieldDescriptor *field, uint64_t value)
{
	if (field->flags & PROTOBUF_C_FIELD_FLAG_ONEOF)
		*(uint32_t *)member(message, field->quantifier_offset) = field->id;
	else if (field->label == PROTOBUF_C_LABEL_OPTIONAL)
		*(protobuf_c_boolean *)member(message, field->quantifier_offset) = true;
	if (field->type == PROTOBUF_C_TYPE_UINT64 || field->type == PROTOBUF_C_TYPE_FIXED64)
		*(uint64_t *)member(message, field->offset) = value;
	else
		*(uint32_t *)member(message, field->offset) = (uint32_t)value;
}

/* NOLINTNEXTLINE(misc-no-recursion): no message contains itself. */
static void set_path(ProtobufCMessage *message, const char *path, uint64_t value)
{
	const size_t length = strcspn(path, ".");
	_cleanup_(freep) char *name = strndup(path, length);
	const ProtobufCFieldDescriptor *field =
		protobuf_c_message_descriptor_get_field_by_name(message->descriptor, name);
	void **list;

	ck_assert_msg(field, "%s has no field %s", message->descriptor->name, name);
	if (field->type != PROTOBUF_C_TYPE_MESSAGE)
		set_number(message, field, value);
	else
		for (size_t i = children(message, field, &list); i > 0; i--)
			set_path(list[i - 1], path + length + 1, value);
}

void sample_set(struct sample *sample, const char *path, uint64_t value)
{
	set_path(sample->body, path, value);
}

/* NOLINTNEXTLINE(misc-no-recursion): no message contains itself. */
static void list_paths(const ProtobufCMessage *message, const char *prefix, struct paths *paths)
{
	for (unsigned int i = 0; i < message->descriptor->n_fields; i++) {
		const ProtobufCFieldDescriptor *field = &message->descriptor->fields[i];
		_cleanup_(freep) char *path =
			format_string("%s%s%s", prefix, *prefix ? "." : "", field->name);
		void **list;

		if (field->type == PROTOBUF_C_TYPE_MESSAGE) {
			if (children(message, field, &list) > 0)
				list_paths(list[0], path, paths);
		} else if (field->type != PROTOBUF_C_TYPE_STRING &&
			   field->type != PROTOBUF_C_TYPE_BYTES) {
			ck_assert_uint_lt(paths->count, ARRAY_SIZE(paths->of));
			snprintf(paths->of[paths->count++], sizeof(paths->of[0]), "%s", path);
		}
	}
}

struct paths sample_paths(const char *name)
{
	_cleanup_(sample_clear) struct sample sample = sample_make(name);
	struct paths paths = {};

	list_paths(sample.body, "", &paths);
	return paths;
}
