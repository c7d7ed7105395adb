/* SPDX-License-Identifier: MIT */
#include "daemon/device/kernel_cm.h"

#include <assert.h>
#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <rdma/rdma_user_cm.h>
#include <search.h>
#include <stdio.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/macro.h"

/* What a kernel that tells no index of a device leaves there. */
#define NO_INDEX UINT32_MAX

/* No quota counts them, so they have a limit of their own. Past it, the worker waits. */
#define MAX_ABANDONED 256

/* Its address is the `uid` of the kernel's identifier. */
struct kernel_id {
	/* First, so that a number passes for one in the tree. */
	uint32_t number;
	uint64_t owner;
	/* It decides how its events are laid out. */
	bool is_datagram;
	bool is_iwarp;
	/* On iWARP, from a connect until the event that says how it went. */
	bool awaits_tcp;
	/* Its owner has destroyed it meanwhile, and the kernel still has it. */
	bool is_abandoned;
};

struct known_device {
	uint32_t index;
	__be64 guid;
	char name[IBV_SYSFS_NAME_MAX];
	bool is_iwarp;
};

struct kernel_cm {
	struct cm cm;
	/* Of struct kernel_id, by number. */
	void *ids;
	unsigned int n_abandoned;
	/* A cache, since to list the devices takes longer than to connect. */
	struct known_device devices[16];
};

DEFINE_CLEANUP(struct ibv_device **, ibv_free_device_list)

static struct kernel_cm *kernel_of(struct cm *cm)
{
	return container_of(cm, struct kernel_cm, cm);
}

static int command(const struct cm *cm, uint32_t number, const void *body, size_t size,
		   size_t answer_size)
{
	struct {
		struct rdma_ucm_cmd_hdr header;
		/* The largest. */
		uint8_t body[sizeof(struct rdma_ucm_accept)];
	} message = { { number, (uint16_t)size, (uint16_t)answer_size } };

	assert(size <= sizeof(message.body));
	memcpy(message.body, body, size);
	return write(cm->fd, &message, sizeof(message.header) + size) < 0 ? -errno : 0;
}

#define TELL(cm, NAME, body) command(cm, RDMA_USER_CM_CMD_##NAME, &(body), sizeof(body), 0)
#define ASK(cm, NAME, body, answer)                \
	((body).response = (uintptr_t) & (answer), \
	 command(cm, RDMA_USER_CM_CMD_##NAME, &(body), sizeof(body), sizeof(answer)))

static int compare_numbers(const void *a, const void *b)
{
	const uint32_t first = *(const uint32_t *)a, second = *(const uint32_t *)b;

	return (first > second) - (first < second);
}

static struct kernel_id *find_id(struct cm *cm, uint32_t number)
{
	struct kernel_id *const *found = tfind(&number, &kernel_of(cm)->ids, compare_numbers);

	assert(found);
	return *found;
}

static int destroy_in_kernel(const struct cm *cm, uint32_t number)
{
	struct rdma_ucm_destroy_id body = { .id = number };
	struct rdma_ucm_destroy_id_resp answer;

	return ASK(cm, DESTROY_ID, body, answer);
}

/* Enters what the kernel has made, or else destroys it. `id` may be NULL, and is taken over. */
static int adopt(struct cm *cm, struct kernel_id *id, struct kernel_id value)
{
	if (id)
		*id = value;
	if (id && tsearch(id, &kernel_of(cm)->ids, compare_numbers))
		return 0;
	(void)destroy_in_kernel(cm, value.number);
	free(id);
	return -ENOMEM;
}

static int create_id(struct cm *cm, enum cm_port_space space, enum ibv_qp_type type, uint64_t owner,
		     uint32_t *number)
{
	_cleanup_(freep) struct kernel_id *id = malloc(sizeof(*id));
	struct rdma_ucm_create_id body = { .uid = (uintptr_t)id, .ps = space, .qp_type = type };
	struct rdma_ucm_create_id_resp answer = {};
	int r = id ? ASK(cm, CREATE_ID, body, answer) : -ENOMEM;

	if (r >= 0)
		r = adopt(cm, TAKE_PTR(id),
			  (struct kernel_id){ answer.id, owner, type == IBV_QPT_UD });
	if (r >= 0)
		*number = answer.id;
	return r;
}

static int destroy_now(struct cm *cm, struct kernel_id *id)
{
	const int r = destroy_in_kernel(cm, id->number);

	if (r < 0)
		return r;
	kernel_of(cm)->n_abandoned -= id->is_abandoned;
	tdelete(id, &kernel_of(cm)->ids, compare_numbers);
	free(id);
	return 0;
}

/*
 * The kernel would wait until TCP has connected or given up, which can take minutes. So such an
 * identifier is destroyed at its next event instead. Any other waits only for the device to send.
 */
static int destroy_id(struct cm *cm, uint32_t number)
{
	struct kernel_id *id = find_id(cm, number);

	if (!id->awaits_tcp || kernel_of(cm)->n_abandoned == MAX_ABANDONED)
		return destroy_now(cm, id);
	id->is_abandoned = true;
	kernel_of(cm)->n_abandoned++;
	return 0;
}

static struct ibv_ah_attr path_from_kernel(const struct ib_uverbs_ah_attr *from)
{
	struct ibv_ah_attr path = {
		.grh = { .flow_label = from->grh.flow_label,
			 .sgid_index = from->grh.sgid_index,
			 .hop_limit = from->grh.hop_limit,
			 .traffic_class = from->grh.traffic_class },
		.dlid = from->dlid,
		.sl = from->sl,
		.src_path_bits = from->src_path_bits,
		.static_rate = from->static_rate,
		.is_global = from->is_global,
		.port_num = from->port_num,
	};

	memcpy(path.grh.dgid.raw, from->grh.dgid, sizeof(path.grh.dgid.raw));
	return path;
}

static void read_datagram_event(struct cm_event *event, const struct rdma_ucm_ud_param *from)
{
	struct cm_parameters *to = &event->parameters;

	event->ah_attr = path_from_kernel(&from->ah_attr);
	to->qp_num = from->qp_num;
	to->qkey = from->qkey;
	to->private_data_len = from->private_data_len;
	memcpy(to->private_data, from->private_data, from->private_data_len);
}

static void read_connection_event(struct cm_parameters *to, const struct rdma_ucm_conn_param *from)
{
	to->qp_num = from->qp_num;
	to->responder_resources = from->responder_resources;
	to->initiator_depth = from->initiator_depth;
	to->flow_control = from->flow_control;
	to->retry_count = from->retry_count;
	to->rnr_retry_count = from->rnr_retry_count;
	to->srq = from->srq;
	to->private_data_len = from->private_data_len;
	memcpy(to->private_data, from->private_data, from->private_data_len);
}

/* Gives the event's identifier, or NULL for an event of multicast. */
static int read_event(struct cm *cm, struct rdma_ucm_event_resp *answer, struct kernel_id **id)
{
	struct rdma_ucm_get_event body = {};
	const int r = ASK(cm, GET_EVENT, body, *answer);

	*id = NULL;
	if (r < 0 || answer->event == VB__CM_EVENT_TYPE__CM_MULTICAST_JOIN ||
	    answer->event == VB__CM_EVENT_TYPE__CM_MULTICAST_ERROR)
		return r;
	/* NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel gives back what it was given. */
	*id = (struct kernel_id *)(uintptr_t)answer->uid;
	(*id)->awaits_tcp &= answer->event == VB__CM_EVENT_TYPE__CM_ADDR_CHANGE;
	return 0;
}

static int take_event(struct cm *cm, struct cm_event *event)
{
	struct rdma_ucm_event_resp answer = {};
	struct kernel_id *id;
	int r;

	while ((r = read_event(cm, &answer, &id)) >= 0 && id && id->is_abandoned)
		if (!id->awaits_tcp && (r = destroy_now(cm, id)) < 0)
			break;
	if (r < 0)
		return r;
	*event = (struct cm_event){ .type = answer.event, .status = (int)answer.status };
	if (!id) {
		event->owner = answer.uid;
		read_datagram_event(event, &answer.param.ud);
		return 0;
	}

	event->owner = id->owner;
	event->parameters.ece_vendor_id = answer.ece.vendor_id;
	event->parameters.ece_options = answer.ece.attr_mod;
	if (id->is_datagram)
		read_datagram_event(event, &answer.param.ud);
	else
		read_connection_event(&event->parameters, &answer.param.conn);
	if (event->type != VB__CM_EVENT_TYPE__CM_CONNECT_REQUEST)
		return 0;

	event->id = answer.id;
	return adopt(cm, malloc(sizeof(*id)),
		     (struct kernel_id){ .number = answer.id, .is_datagram = id->is_datagram });
}

static int look_up_device(struct known_device *known, uint32_t index, __be64 guid)
{
	_cleanup_(ibv_free_device_listp) struct ibv_device **list = ibv_get_device_list(NULL);

	for (struct ibv_device **device = list; device && *device; device++) {
		const int its_index = ibv_get_device_index(*device);

		if (ibv_get_device_guid(*device) != guid ||
		    (index != NO_INDEX && its_index >= 0 && (uint32_t)its_index != index))
			continue;
		*known = (struct known_device){ index, guid };
		known->is_iwarp = (*device)->transport_type == IBV_TRANSPORT_IWARP;
		(void)snprintf(known->name, sizeof(known->name), "%s",
			       ibv_get_device_name(*device));
		return 0;
	}
	return -ENODEV;
}

static int name_device(struct cm *cm, uint32_t id, uint32_t index, struct cm_route *route)
{
	struct kernel_cm *kernel = kernel_of(cm);
	struct known_device *known = &kernel->devices[index % ARRAY_SIZE(kernel->devices)];
	const bool is_known = known->name[0] && known->index == index && known->guid == route->guid;
	const int r = is_known ? 0 : look_up_device(known, index, route->guid);

	if (r < 0)
		return r;
	memcpy(route->device, known->name, sizeof(route->device));
	find_id(cm, id)->is_iwarp = known->is_iwarp;
	return 0;
}

static union cm_address address_from_kernel(const struct __kernel_sockaddr_storage *from)
{
	union cm_address address;

	memcpy(&address, from, sizeof(address));
	return address;
}

static int query_paths(const struct cm *cm, uint32_t id, struct cm_route *route)
{
	struct rdma_ucm_query body = { .id = id, .option = RDMA_USER_CM_QUERY_PATH };
	/* struct rdma_ucm_query_path_resp. The kernel never fills the last place. */
	struct {
		uint32_t count, reserved;
		struct ib_path_rec_data paths[CM_MAX_PATHS + 1];
	} answer = {};
	const int r = ASK(cm, QUERY, body, answer);

	route->n_paths = (uint8_t)MIN(answer.count, (uint32_t)CM_MAX_PATHS);
	for (size_t i = 0; i < route->n_paths; i++)
		memcpy(&route->paths[i], answer.paths[i].path_rec, sizeof(route->paths[i]));
	return r;
}

static int query_route(struct cm *cm, uint32_t id, struct cm_route *route)
{
	struct rdma_ucm_query body = { .id = id, .option = RDMA_USER_CM_QUERY_ADDR };
	struct rdma_ucm_query_addr_resp answer = { .ibdev_index = NO_INDEX };
	int r = ASK(cm, QUERY, body, answer);

	if (r < 0)
		return r;
	*route = (struct cm_route){ address_from_kernel(&answer.src_addr),
				    address_from_kernel(&answer.dst_addr) };
	if (answer.port_num == 0)
		return 0;

	route->guid = answer.node_guid;
	route->port = answer.port_num;
	route->pkey = be16toh(answer.pkey);
	r = name_device(cm, id, answer.ibdev_index, route);
	body.option = RDMA_USER_CM_QUERY_GID;
	if (r >= 0)
		r = ASK(cm, QUERY, body, answer);
	if (r < 0)
		return r;
	route->source_gid = address_from_kernel(&answer.src_addr).ib.gid;
	route->destination_gid = address_from_kernel(&answer.dst_addr).ib.gid;
	return query_paths(cm, id, route);
}

static int init_qp_attr(struct cm *cm, uint32_t id, struct ibv_qp_attr *attr, int *mask)
{
	struct rdma_ucm_init_qp_attr body = { .id = id, .qp_state = attr->qp_state };
	struct ib_uverbs_qp_attr answer = {};
	const int r = ASK(cm, INIT_QP_ATTR, body, answer);

	if (r < 0)
		return r;
	*mask = (int)answer.qp_attr_mask;
	*attr = (struct ibv_qp_attr){
		.qp_state = answer.qp_state,
		.path_mtu = answer.path_mtu,
		.path_mig_state = answer.path_mig_state,
		.qkey = answer.qkey,
		.rq_psn = answer.rq_psn,
		.sq_psn = answer.sq_psn,
		.dest_qp_num = answer.dest_qp_num,
		.qp_access_flags = answer.qp_access_flags,
		.ah_attr = path_from_kernel(&answer.ah_attr),
		.alt_ah_attr = path_from_kernel(&answer.alt_ah_attr),
		.pkey_index = answer.pkey_index,
		.alt_pkey_index = answer.alt_pkey_index,
		.max_rd_atomic = answer.max_rd_atomic,
		.max_dest_rd_atomic = answer.max_dest_rd_atomic,
		.min_rnr_timer = answer.min_rnr_timer,
		.port_num = answer.port_num,
		.timeout = answer.timeout,
		.retry_cnt = answer.retry_cnt,
		.rnr_retry = answer.rnr_retry,
		.alt_port_num = answer.alt_port_num,
		.alt_timeout = answer.alt_timeout,
	};
	return 0;
}

static int set_option(struct cm *cm, uint32_t id, enum cm_option option, uint8_t value)
{
	const bool is_flag = option == CM_OPTION_REUSE_ADDRESS || option == CM_OPTION_FAMILY_ONLY;
	const int flag = value;
	const struct rdma_ucm_set_option body = {
		.optval = is_flag ? (uintptr_t)&flag : (uintptr_t)&value,
		.id = id,
		.level = RDMA_OPTION_ID,
		.optname = option,
		.optlen = is_flag ? sizeof(flag) : sizeof(value),
	};

	return TELL(cm, SET_OPTION, body);
}

static int set_path(struct cm *cm, uint32_t id, const struct ibv_path_record *path)
{
	struct ib_path_rec_data data = { IB_PATH_GMP | IB_PATH_PRIMARY | IB_PATH_BIDIRECTIONAL };
	const struct rdma_ucm_set_option body = { (uintptr_t)&data, id, RDMA_OPTION_IB,
						  RDMA_OPTION_IB_PATH, sizeof(data) };

	memcpy(data.path_rec, path, sizeof(data.path_rec));
	return TELL(cm, SET_OPTION, body);
}

/* Returns its size. */
static uint16_t address_to_kernel(struct __kernel_sockaddr_storage *to,
				  const union cm_address *from)
{
	memcpy(to, from, cm_address_size(from));
	return (uint16_t)cm_address_size(from);
}

static int bind_id(struct cm *cm, uint32_t id, const union cm_address *address)
{
	struct rdma_ucm_bind body = { .id = id };

	body.addr_size = address_to_kernel(&body.addr, address);
	return TELL(cm, BIND, body);
}

static int resolve_address(struct cm *cm, uint32_t id, const union cm_address *source,
			   const union cm_address *destination, uint32_t timeout_ms)
{
	struct rdma_ucm_resolve_addr body = { .id = id, .timeout_ms = timeout_ms };

	body.src_size = address_to_kernel(&body.src_addr, source);
	body.dst_size = address_to_kernel(&body.dst_addr, destination);
	return TELL(cm, RESOLVE_ADDR, body);
}

static int resolve_route(struct cm *cm, uint32_t id, uint32_t timeout_ms)
{
	const struct rdma_ucm_resolve_route body = { id, timeout_ms };

	return TELL(cm, RESOLVE_ROUTE, body);
}

static int listen_id(struct cm *cm, uint32_t id, uint32_t backlog)
{
	const struct rdma_ucm_listen body = { id, backlog };

	return TELL(cm, LISTEN, body);
}

static void parameters_to_kernel(struct rdma_ucm_conn_param *to, struct rdma_ucm_ece *ece,
				 const struct cm_parameters *from)
{
	*to = (struct rdma_ucm_conn_param){
		.qp_num = from->qp_num,
		.qkey = from->qkey,
		.private_data_len = from->private_data_len,
		.srq = from->srq,
		.responder_resources = from->responder_resources,
		.initiator_depth = from->initiator_depth,
		.flow_control = from->flow_control,
		.retry_count = from->retry_count,
		.rnr_retry_count = from->rnr_retry_count,
		.valid = true,
	};
	memcpy(to->private_data, from->private_data, from->private_data_len);
	*ece = (struct rdma_ucm_ece){ from->ece_vendor_id, from->ece_options };
}

static int connect_id(struct cm *cm, uint32_t number, const struct cm_parameters *parameters)
{
	struct kernel_id *id = find_id(cm, number);
	struct rdma_ucm_connect body = { .id = number };
	int r;

	parameters_to_kernel(&body.conn_param, &body.ece, parameters);
	r = TELL(cm, CONNECT, body);
	if (r >= 0)
		id->awaits_tcp = id->is_iwarp;
	return r;
}

static int accept_id(struct cm *cm, uint32_t number, const struct cm_parameters *parameters,
		     uint64_t owner)
{
	struct kernel_id *id = find_id(cm, number);
	struct rdma_ucm_accept body = { .uid = (uintptr_t)id, .id = number };

	if (parameters) {
		id->owner = owner;
		parameters_to_kernel(&body.conn_param, &body.ece, parameters);
	}
	return TELL(cm, ACCEPT, body);
}

static int reject(struct cm *cm, uint32_t id, enum cm_reject_reason reason,
		  const uint8_t *private_data, uint8_t private_data_len)
{
	struct rdma_ucm_reject body = { id, private_data_len, reason };

	if (private_data_len > 0)
		memcpy(body.private_data, private_data, private_data_len);
	return TELL(cm, REJECT, body);
}

static int disconnect(struct cm *cm, uint32_t id)
{
	const struct rdma_ucm_disconnect body = { id };

	/* The kernel would wait as it does to destroy, and then say this if TCP has given up. */
	return find_id(cm, id)->awaits_tcp ? -EINVAL : TELL(cm, DISCONNECT, body);
}

static int notify(struct cm *cm, uint32_t id, enum ibv_event_type event)
{
	const struct rdma_ucm_notify body = { id, event };

	return TELL(cm, NOTIFY, body);
}

static int join(struct cm *cm, uint32_t id, const union cm_address *address, bool send_only,
		uint64_t owner, uint32_t *group)
{
	struct rdma_ucm_join_mcast body = {
		.uid = owner,
		.id = id,
		.join_flags = send_only ? RDMA_MC_JOIN_FLAG_SENDONLY_FULLMEMBER
					: RDMA_MC_JOIN_FLAG_FULLMEMBER,
	};
	struct rdma_ucm_create_id_resp answer = {};
	int r;

	body.addr_size = address_to_kernel(&body.addr, address);
	r = ASK(cm, JOIN_MCAST, body, answer);
	if (r >= 0)
		*group = answer.id;
	return r;
}

static int leave(struct cm *cm, uint32_t group)
{
	struct rdma_ucm_destroy_id body = { .id = group };
	struct rdma_ucm_destroy_id_resp answer;

	return ASK(cm, LEAVE_MCAST, body, answer);
}

static void close_cm(struct cm *cm)
{
	close(cm->fd);
	tdestroy(kernel_of(cm)->ids, free);
	free(kernel_of(cm));
}

static const struct cm_ops kernel_ops = {
	.close = close_cm,
	.take_event = take_event,
	.create_id = create_id,
	.destroy_id = destroy_id,
	.query_route = query_route,
	.init_qp_attr = init_qp_attr,
	.set_option = set_option,
	.set_path = set_path,
	.bind = bind_id,
	.resolve_address = resolve_address,
	.resolve_route = resolve_route,
	.listen = listen_id,
	.connect = connect_id,
	.accept = accept_id,
	.reject = reject,
	.disconnect = disconnect,
	.notify = notify,
	.join = join,
	.leave = leave,
};

int kernel_cm_open(const char *node, struct cm **out)
{
	_cleanup_(closep) int fd = open(node, O_WRONLY | O_NONBLOCK | O_CLOEXEC);
	struct kernel_cm *kernel;

	if (fd < 0)
		return -errno;
	kernel = calloc(1, sizeof(*kernel));
	if (!kernel)
		return -ENOMEM;
	kernel->cm = (struct cm){ &kernel_ops, take_fd(&fd) };
	*out = &kernel->cm;
	return 0;
}
