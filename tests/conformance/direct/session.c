/* SPDX-License-Identifier: MIT */
/* Sessions, devices and their queries. */
#include <string.h>
#include <sys/mman.h>

#include "base/cleanup.h"
#include "tests/conformance/direct/direct.h"
#include "tests/conformance/target.h"
#include "tests/harness/tap.h"

/* It has at most one context, which ends with it. */
struct vb_session {
	struct ibv_context *context;
};

static _Thread_local int last_error;

DEFINE_CLEANUP(struct ibv_device **, ibv_free_device_list)

bool through_verbsd(void)
{
	return false;
}

int direct_status(int error)
{
	if (error)
		last_error = abs(error);
	return -abs(error);
}

const char *vb_last_error(void)
{
	if (!last_error)
		tap_skip("it needs verbsd for the reason of a failure");
	return strerror(last_error);
}

int vb_connect(_unused_ const char *socket, struct vb_session **session)
{
	return direct_made(session, calloc(1, sizeof(**session)));
}

void vb_disconnect(struct vb_session *session)
{
	if (session && session->context)
		ibv_close_device(session->context);
	free(session);
}

/* A test's process is short-lived, so its buffers can stay. */
int vb_alloc_buffer(_unused_ struct vb_session *session, size_t size, unsigned int flags,
		    void **data)
{
	if (flags)
		tap_skip("it needs verbsd for a special buffer");
	*data = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	return direct_status(*data == MAP_FAILED ? errno : 0);
}

int vb_free_buffer(_unused_ struct vb_session *session, _unused_ void *data)
{
	return 0;
}

int vb_open_device(struct vb_session *session, const char *name, struct vb_context **context)
{
	_cleanup_(ibv_free_device_listp) struct ibv_device **list = ibv_get_device_list(NULL);

	if (session->context)
		tap_skip("it needs verbsd for a session of several contexts");
	for (struct ibv_device **device = list; device && *device; device++) {
		if (strcmp(ibv_get_device_name(*device), name) == 0) {
			session->context = ibv_open_device(*device);
			return direct_made(context, session->context);
		}
	}
	return direct_status(ENODEV);
}

int vb_query_device(struct vb_context *context, struct ibv_device_attr_ex *attr,
		    _unused_ size_t size)
{
	return direct_status(ibv_query_device_ex(VERBS(context, context), NULL, attr));
}

int vb_query_port(struct vb_context *context, uint8_t port, struct ibv_port_attr *attr, size_t size)
{
	if (size != sizeof(*attr))
		tap_skip("it needs verbsd for a struct of another size");
	return direct_status(ibv_query_port(VERBS(context, context), port, attr));
}

int vb_query_gid(struct vb_context *context, uint8_t port, uint32_t index, union ibv_gid *gid)
{
	return direct_status(ibv_query_gid(VERBS(context, context), port, (int)index, gid) ? EINVAL
											   : 0);
}

int vb_query_gid_ex(struct vb_context *context, uint8_t port, uint32_t index,
		    struct ibv_gid_entry *entry, _unused_ size_t size)
{
	return direct_status(ibv_query_gid_ex(VERBS(context, context), port, index, entry, 0));
}

/* The kernel adds the GIDs of IPv4 and RoCE v2 after the others. */
int vb_query_best_gid(struct vb_context *context, uint8_t port)
{
	struct ibv_gid_entry entry;
	uint32_t index = 0;

	while (ibv_query_gid_ex(VERBS(context, context), port, index + 1, &entry, 0) == 0)
		index++;
	return (int)index;
}

/* Only the model is driven like this, and it has every feature. */
int vb_query_feature(_unused_ struct vb_context *context, _unused_ enum vb_feature feature)
{
	return VB_NATIVE;
}

int vb_async_fd(const struct vb_context *context)
{
	return ((const struct ibv_context *)context)->async_fd;
}

int vb_get_async_event(struct vb_context *context, struct vb_event *event)
{
	struct ibv_async_event got;

	if (ibv_get_async_event(VERBS(context, context), &got) < 0)
		return direct_status(errno);
	ibv_ack_async_event(&got);
	*event = VB_EVENT();
	event->type = got.event_type;
	if (got.event_type == IBV_EVENT_CQ_ERR)
		event->cq = (void *)got.element.cq;
	else if (got.event_type == IBV_EVENT_SRQ_LIMIT_REACHED)
		event->srq = (void *)got.element.srq;
	else
		event->qp = (void *)got.element.qp;
	return 0;
}
