/* SPDX-License-Identifier: MIT */
#include "daemon/device/dual_cm.h"

#include <errno.h>
#include <sys/epoll.h>

#include "base/cleanup.h"
#include "base/list.h"
#include "base/numbers.h"
#include "daemon/device/soft/cm.h"

/* How often to look for an ephemeral port that is free in both. */
#define MAX_PORT_TRIES 64

enum side {
	KERNEL,
	SOFT,
	SIDES,
};

/* An identifier, or a membership of a group. */
struct twin {
	uint32_t number;
	struct list in_twins;
	bool is_in[SIDES];
	uint32_t numbers[SIDES];
	/* Until `is_decided`, it is in both and they agree, so either can answer. */
	enum side side;
	bool is_decided, is_bound;
	/* Of an identifier, those of its memberships. */
	struct list memberships;
};

struct dual {
	struct cm cm;
	const Vb__Link__View *view;
	struct cm *managers[SIDES];
	/* They take turns, so that neither keeps the other's events waiting. */
	enum side turn;
	struct numbers twins;
	struct list ids;
};

static struct dual *dual_of(struct cm *cm)
{
	return container_of(cm, struct dual, cm);
}

/* Does an operation in one manager. */
#define IN(dual, twin, side, operation, ...)                                                  \
	(dual)->managers[side]->ops->operation((dual)->managers[side], (twin)->numbers[side], \
					       ##__VA_ARGS__)

/* Declares `dual` and `twin`, or returns. */
#define WITH_TWIN(cm, id)                        \
	struct dual *dual = dual_of(cm);         \
	struct twin *twin = find_twin(dual, id); \
	if (!twin)                               \
	return -ENOENT

static struct twin *find_twin(const struct dual *dual, uint32_t number)
{
	uint32_t *found = numbers_find(&dual->twins, number);

	return found ? container_of(found, struct twin, number) : NULL;
}

static struct twin *new_twin(struct dual *dual, struct list *list)
{
	_cleanup_(freep) struct twin *twin = calloc(1, sizeof(*twin));

	if (!twin || !numbers_add(&dual->twins, &twin->number))
		return NULL;
	list_init(&twin->memberships);
	list_append(list, &twin->in_twins);
	return TAKE_PTR(twin);
}

static void forget(struct dual *dual, struct twin *twin)
{
	numbers_remove(&dual->twins, &twin->number);
	list_remove(&twin->in_twins);
	free(twin);
}

static void forget_id(struct dual *dual, struct twin *twin)
{
	struct twin *membership;

	list_for_each(membership, &twin->memberships, in_twins)
		forget(dual, membership);
	forget(dual, twin);
}

static void decide(struct twin *twin, enum side side)
{
	twin->side = side;
	twin->is_decided = true;
}

/* The choice */

static void clear_port(union cm_address *address)
{
	if (address->any.sa_family == AF_INET)
		address->in.sin_port = 0;
	else if (address->any.sa_family == AF_INET6)
		address->in6.sin6_port = 0;
	else
		address->ib.service_id = address->ib.service_id_mask = 0;
}

/* Only the kernel knows, since iWARP and InfiniBand do not have their addresses as GIDs. */
static bool is_on_real_device(const struct dual *dual, union cm_address address)
{
	struct cm *kernel = dual->managers[KERNEL];
	struct cm_route route = {};
	uint32_t probe;

	/* Then the kernel is the one to refuse. */
	if (kernel->ops->create_id(kernel, CM_SPACE_IB, IBV_QPT_RC, UINT64_MAX, &probe) < 0)
		return true;
	clear_port(&address);
	if (kernel->ops->bind(kernel, probe, &address) == 0)
		(void)kernel->ops->query_route(kernel, probe, &route);
	(void)kernel->ops->destroy_id(kernel, probe);
	return *route.device && link_device_view(dual->view, route.device);
}

/*
 * Which manager serves an address that is not a wildcard. The soft one has loopback, its devices'
 * GIDs, and those of the machine's addresses that none of the session's real devices has.
 */
static enum side side_of(const struct dual *dual, const union cm_address *address)
{
	const enum soft_claim claim = soft_cm_claim(address);

	if (claim == SOFT_CLAIMS_ALSO)
		return is_on_real_device(dual, *address) ? KERNEL : SOFT;
	return claim == SOFT_CLAIMS_ALONE ? SOFT : KERNEL;
}

/* A resolution that has failed leaves an identifier on no device, and its next may go elsewhere. */
static bool can_choose(const struct dual *dual, const struct twin *twin)
{
	struct cm_route route;

	if (!twin->is_decided)
		return true;
	return twin->is_in[KERNEL] && twin->is_in[SOFT] &&
	       IN(dual, twin, twin->side, query_route, &route) == 0 && !*route.device &&
	       cm_address_is_wildcard(&route.source);
}

/* Operations that involve both */

static int destroy_id(struct cm *cm, uint32_t id)
{
	WITH_TWIN(cm, id);
	int r = 0;

	/* The soft manager destroys any identifier that it has. */
	if (twin->is_in[SOFT])
		(void)IN(dual, twin, SOFT, destroy_id);
	if (twin->is_in[KERNEL])
		r = IN(dual, twin, KERNEL, destroy_id);
	forget_id(dual, twin);
	return r;
}

static int create_id(struct cm *cm, enum cm_port_space space, enum ibv_qp_type type, uint64_t owner,
		     uint32_t *id)
{
	struct dual *dual = dual_of(cm);
	struct twin *twin = new_twin(dual, &dual->ids);

	if (!twin)
		return -ENOMEM;
	for (enum side side = 0; side < SIDES; side++) {
		struct cm *manager = dual->managers[side];
		const int r =
			manager->ops->create_id(manager, space, type, owner, &twin->numbers[side]);

		if (r < 0) {
			(void)destroy_id(cm, twin->number);
			return r;
		}
		twin->is_in[side] = true;
	}
	twin->side = SOFT;
	*id = twin->number;
	return 0;
}

static int set_option(struct cm *cm, uint32_t id, enum cm_option option, uint8_t value)
{
	WITH_TWIN(cm, id);

	if (!can_choose(dual, twin))
		return IN(dual, twin, twin->side, set_option, option, value);
	return IN(dual, twin, KERNEL, set_option, option, value)
		       ?: IN(dual, twin, SOFT, set_option, option, value);
}

/* The soft manager goes first, here and in listening, since only it can take a step back. */
static int try_wildcard(const struct dual *dual, const struct twin *twin,
			const union cm_address *address, bool *is_kernels_error)
{
	struct cm_route route;
	int r = IN(dual, twin, SOFT, bind, address);

	*is_kernels_error = r == 0;
	if (r < 0)
		return r;
	r = IN(dual, twin, SOFT, query_route, &route)
		    ?: IN(dual, twin, KERNEL, bind, &route.source);
	if (r < 0)
		soft_cm_retract(twin->numbers[SOFT]);
	return r;
}

static int bind_wildcard(const struct dual *dual, struct twin *twin,
			 const union cm_address *address)
{
	unsigned int tries = cm_address_port(address) == 0 ? MAX_PORT_TRIES : 1;
	bool is_kernels_error;
	int r;

	do
		r = try_wildcard(dual, twin, address, &is_kernels_error);
	while (--tries > 0 && is_kernels_error && (r == -EADDRINUSE || r == -EADDRNOTAVAIL));
	twin->is_bound |= r == 0;
	return r;
}

static int bind_id(struct cm *cm, uint32_t id, const union cm_address *address)
{
	WITH_TWIN(cm, id);
	enum side side;
	int r;

	if (twin->is_decided || twin->is_bound)
		return IN(dual, twin, twin->side, bind, address);
	if (cm_address_is_wildcard(address))
		return bind_wildcard(dual, twin, address);
	side = side_of(dual, address);
	r = IN(dual, twin, side, bind, address);
	if (r == 0)
		decide(twin, side);
	return r;
}

static int listen_id(struct cm *cm, uint32_t id, uint32_t backlog)
{
	WITH_TWIN(cm, id);
	int r = 0;

	if (twin->is_decided)
		return IN(dual, twin, twin->side, listen, backlog);
	if (!twin->is_bound)
		r = bind_wildcard(dual, twin, &(union cm_address){ .ib.family = AF_INET });
	if (r == 0)
		r = IN(dual, twin, SOFT, listen, backlog);
	if (r < 0)
		return r;
	r = IN(dual, twin, KERNEL, listen, backlog);
	if (r < 0)
		soft_cm_retract(twin->numbers[SOFT]);
	return r;
}

/* The source decides if it names a host, and otherwise the destination does. */
static int resolve_address(struct cm *cm, uint32_t id, const union cm_address *source,
			   const union cm_address *destination, uint32_t timeout_ms)
{
	WITH_TWIN(cm, id);
	const bool has_source = !twin->is_bound && !cm_address_is_wildcard(source);
	enum side side;
	int r;

	if (!can_choose(dual, twin))
		side = twin->side;
	else if (has_source)
		side = side_of(dual, source);
	else
		side = cm_address_is_wildcard(destination) ? SOFT : side_of(dual, destination);
	r = IN(dual, twin, side, resolve_address, source, destination, timeout_ms);
	if (r == 0)
		decide(twin, side);
	return r;
}

static int take_from(struct dual *dual, enum side side, struct cm_event *event)
{
	struct cm *manager = dual->managers[side];
	struct twin *twin;
	int r;

	while ((r = manager->ops->take_event(manager, event)) == 0 &&
	       event->type == VB__CM_EVENT_TYPE__CM_CONNECT_REQUEST) {
		twin = new_twin(dual, &dual->ids);
		if (twin) {
			twin->is_in[side] = true;
			twin->numbers[side] = event->id;
			decide(twin, side);
			event->id = twin->number;
			break;
		}
		(void)manager->ops->destroy_id(manager, event->id);
	}
	return r;
}

static int take_event(struct cm *cm, struct cm_event *event)
{
	struct dual *dual = dual_of(cm);
	int r = -EAGAIN;

	for (int i = 0; i < SIDES && r == -EAGAIN; i++) {
		dual->turn = (dual->turn + 1) % SIDES;
		r = take_from(dual, dual->turn, event);
	}
	return r;
}

static void close_dual(struct cm *cm)
{
	struct dual *dual = dual_of(cm);
	struct twin *twin;

	list_for_each(twin, &dual->ids, in_twins)
		forget_id(dual, twin);
	for (enum side side = 0; side < SIDES; side++)
		dual->managers[side]->ops->close(dual->managers[side]);
	close(cm->fd);
	free(dual);
}

/* Operations that go to the manager which serves the identifier */

static int query_route(struct cm *cm, uint32_t id, struct cm_route *route)
{
	WITH_TWIN(cm, id);

	return IN(dual, twin, twin->side, query_route, route);
}

static int init_qp_attr(struct cm *cm, uint32_t id, struct ibv_qp_attr *attr, int *mask)
{
	WITH_TWIN(cm, id);

	return IN(dual, twin, twin->side, init_qp_attr, attr, mask);
}

static int set_path(struct cm *cm, uint32_t id, const struct ibv_path_record *path)
{
	WITH_TWIN(cm, id);

	return IN(dual, twin, twin->side, set_path, path);
}

static int resolve_route(struct cm *cm, uint32_t id, uint32_t timeout_ms)
{
	WITH_TWIN(cm, id);

	return IN(dual, twin, twin->side, resolve_route, timeout_ms);
}

static int connect_id(struct cm *cm, uint32_t id, const struct cm_parameters *parameters)
{
	WITH_TWIN(cm, id);

	return IN(dual, twin, twin->side, connect, parameters);
}

static int accept_id(struct cm *cm, uint32_t id, const struct cm_parameters *parameters,
		     uint64_t owner)
{
	WITH_TWIN(cm, id);

	return IN(dual, twin, twin->side, accept, parameters, owner);
}

static int reject_id(struct cm *cm, uint32_t id, enum cm_reject_reason reason,
		     const uint8_t *private_data, uint8_t private_data_len)
{
	WITH_TWIN(cm, id);

	return IN(dual, twin, twin->side, reject, reason, private_data, private_data_len);
}

static int disconnect_id(struct cm *cm, uint32_t id)
{
	WITH_TWIN(cm, id);

	return IN(dual, twin, twin->side, disconnect);
}

static int notify_id(struct cm *cm, uint32_t id, enum ibv_event_type event)
{
	WITH_TWIN(cm, id);

	return IN(dual, twin, twin->side, notify, event);
}

static int join_group(struct cm *cm, uint32_t id, const union cm_address *address, bool send_only,
		      uint64_t owner, uint32_t *group)
{
	WITH_TWIN(cm, id);
	struct twin *membership = new_twin(dual, &twin->memberships);
	int r;

	if (!membership)
		return -ENOMEM;
	membership->side = twin->side;
	r = IN(dual, twin, twin->side, join, address, send_only, owner,
	       &membership->numbers[twin->side]);
	if (r < 0)
		forget(dual, membership);
	else
		*group = membership->number;
	return r;
}

static int leave_group(struct cm *cm, uint32_t group)
{
	WITH_TWIN(cm, group);
	const int r = IN(dual, twin, twin->side, leave);

	forget(dual, twin);
	return r;
}

int dual_cm_open(const Vb__Link__View *view, struct cm *kernel, struct cm *soft, struct cm **cm)
{
	static const struct cm_ops ops = {
		.close = close_dual,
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
		.reject = reject_id,
		.disconnect = disconnect_id,
		.notify = notify_id,
		.join = join_group,
		.leave = leave_group,
	};
	struct epoll_event readable = { .events = EPOLLIN };
	_cleanup_(closep) int fd = epoll_create1(EPOLL_CLOEXEC);
	struct dual *dual;

	if (fd < 0 || epoll_ctl(fd, EPOLL_CTL_ADD, kernel->fd, &readable) < 0 ||
	    epoll_ctl(fd, EPOLL_CTL_ADD, soft->fd, &readable) < 0)
		return -errno;
	dual = malloc(sizeof(*dual));
	if (!dual)
		return -ENOMEM;
	*dual = (struct dual){
		.cm = { .ops = &ops, .fd = take_fd(&fd) },
		.view = view,
		.managers = { [KERNEL] = kernel, [SOFT] = soft },
	};
	list_init(&dual->ids);
	*cm = &dual->cm;
	return 0;
}
