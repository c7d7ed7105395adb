/* SPDX-License-Identifier: MIT */
/* Listing, opening and closing devices. */
#include <stdio.h>
#include <string.h>

#include <verbsd/private.h>

#include "base/lock.h"
#include "base/stable.h"
#include "dropin/cm/index.h"
#include "dropin/verbs/object.h"
#include "dropin/verbs/ops.h"
#include "proto/node.h"
#include "proto/node_type.h"
#include "proto/witness.h"

struct device {
	struct ibv_device verbs;
	/*
	 * The rest of libibverbs' struct verbs_device. A provider's calls, such as
	 * mlx5dv_is_supported(), look here for one of its devices, and a verb that the drop-in does
	 * not know may follow `sysfs`.
	 */
	struct {
		void *before[4], *sysfs, *after[27];
		uint64_t blank_sysfs[256];
	} zeroes;
	__be64 guid;
	int node;
	/* The number of the session that listed it: see dropin/cm/index.h. */
	int session;
	struct device *next;
};

/* As in libibverbs, a device has one address in all of a session's lists. None is ever freed. */
static _Atomic(struct device *) devices;

static struct device *device_new(int session, const struct vb_device *from)
{
	struct device *device = calloc(1, sizeof(*device));

	if (!device)
		return NULL;
	device->zeroes.sysfs = device->zeroes.blank_sysfs;
	device->guid = vb_device_guid(from);
	device->node = vbi_device_node(from);
	device->verbs.node_type = vb_device_node_type(from);
	device->verbs.transport_type = node_type_of(device->verbs.node_type)->transport;
	device->session = session;
	/* So that librdmacm has the devices in the order of our list. */
	(void)index_of_device(session, vb_device_name(from));
	(void)snprintf(device->verbs.name, sizeof(device->verbs.name), "%s", vb_device_name(from));
	(void)snprintf(device->verbs.ibdev_path, sizeof(device->verbs.ibdev_path),
		       "/sys/class/infiniband/%s", vb_device_name(from));

	if (device->node >= 0) {
		(void)snprintf(device->verbs.dev_name, sizeof(device->verbs.dev_name),
			       NODE_PREFIX "%d", device->node);
		(void)snprintf(device->verbs.dev_path, sizeof(device->verbs.dev_path),
			       "/sys/class/infiniband_verbs/" NODE_PREFIX "%d", device->node);
	}

	device->next = devices;
	while (!atomic_compare_exchange_weak(&devices, &device->next, device))
		;
	return device;
}

static struct device *device_for(int session, const struct vb_device *from)
{
	for (struct device *device = devices; device; device = device->next)
		if (device->session == session && device->guid == vb_device_guid(from) &&
		    device->node == vbi_device_node(from) &&
		    strcmp(device->verbs.name, vb_device_name(from)) == 0)
			return device;
	return device_new(session, from);
}

static struct ibv_device **translate_list(int session, struct vb_device *const *from, int count)
{
	_cleanup_(freep) struct ibv_device **list =
		calloc((size_t)count + 1, sizeof(struct ibv_device *));

	for (int i = 0; list && i < count; i++) {
		struct device *device = device_for(session, from[i]);

		if (!device)
			return NULL;
		list[i] = &device->verbs;
	}
	return TAKE_PTR(list);
}

DEFINE_CLEANUP(struct session *, session_put)

struct ibv_device **ibv_get_device_list(int *num_devices)
{
	_cleanup_(session_putp) struct session *session = session_get(__func__);
	struct ibv_device **list;
	struct vb_device **inner;
	int count;

	if (num_devices)
		*num_devices = 0;
	if (!session)
		return NULL;
	count = vb_get_device_list(session->inner, &inner);
	if (report(__func__, count))
		return NULL;

	list = translate_list(session->number, inner, count);
	vb_free_device_list(inner);
	if (!list)
		refuse(__func__, ENOMEM, "out of memory");
	else if (num_devices)
		*num_devices = count;
	return list;
}

void ibv_free_device_list(struct ibv_device **list)
{
	free(list);
}

const char *ibv_get_device_name(struct ibv_device *device)
{
	return device->name;
}

/* A program that means to use a device opens it first, and asks for its attributes. */
__be64 ibv_get_device_guid(struct ibv_device *device)
{
	vbi_tell_witness(WITNESS_DESCRIBES);
	return container_of(device, struct device, verbs)->guid;
}

/* The index is for netlink. This is libibverbs' answer where the kernel gives none. */
int ibv_get_device_index(_unused_ struct ibv_device *device)
{
	return -1;
}

static struct ibv_context *fill_in_context(struct context *context, struct ibv_device *device)
{
	const struct vb_context *inner = context->inner;
	struct verbs_context *verbs = &context->verbs;

	verbs->sz = sizeof(*verbs);
	verbs->context = (struct ibv_context){
		.device = device,
		.cmd_fd = -1,
		.async_fd = vb_async_fd(inner),
		.num_comp_vectors = vb_context_comp_vectors(inner),
		.mutex = PTHREAD_MUTEX_INITIALIZER,
		.abi_compat = __VERBS_ABI_IS_EXTENDED, /* NOLINT(performance-no-int-to-ptr) */
	};
	absent_set_ops(verbs);
	cq_set_ops(verbs);
	domain_set_ops(verbs);
	mr_set_ops(verbs);
	mw_set_ops(verbs);
	qp_set_ops(verbs);
	query_set_ops(verbs);
	srq_set_ops(verbs);
	unknown_set_ops(verbs);
	return &verbs->context;
}

static void context_finish(void *context)
{
	session_put(((struct context *)context)->session);
}

static struct stable_pool contexts = { sizeof(struct context), context_finish };

struct ibv_context *ibv_open_device(struct ibv_device *device)
{
	_cleanup_(session_putp) struct session *session = session_get(__func__);
	struct context *context;

	if (!session)
		return NULL;
	context = stable_new(&contexts);
	if (!context) {
		refuse(__func__, ENOMEM, "out of memory");
		return NULL;
	}
	context->session = TAKE_PTR(session);
	if (report(__func__,
		   vb_open_device(context->session->inner, device->name, &context->inner))) {
		stable_put(context);
		return NULL;
	}

	objects_init(context);
	return fill_in_context(context, device);
}

/* Under the lock, so that no event is half way through the context's objects. */
static void set_closing(struct context *context, bool closing)
{
	SCOPED_LOCK(&context->lock);
	context->closing = closing;
}

int ibv_close_device(struct ibv_context *verbs)
{
	struct context *context = context_of(verbs);
	struct object *object;
	int r;

	SHIELD();
	set_closing(context, true);
	r = vb_close_device(context->inner);
	if (report(__func__, unless_ended(r))) {
		set_closing(context, false);
		return -1;
	}

	vbi_give_back(context->session->inner);
	list_for_each_reverse(object, &context->objects, in_context)
		object_free(object);
	stable_put(context);
	return 0;
}

/* fork() is safe whether or not the program asks. */
int ibv_fork_init(void)
{
	return 0;
}

enum ibv_fork_status ibv_is_fork_initialized(void)
{
	return IBV_FORK_UNNEEDED;
}
