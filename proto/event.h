/* SPDX-License-Identifier: MIT */
/* What an asynchronous event is about, and so which member of its `element` is set. */
#pragma once

#include <infiniband/verbs.h>

enum event_subject {
	/* One that verbsd does not have, such as a work queue. */
	EVENT_OF_OTHER,
	EVENT_OF_DEVICE,
	EVENT_OF_PORT,
	EVENT_OF_CQ,
	EVENT_OF_QP,
	EVENT_OF_SRQ,
};

static inline enum event_subject event_subject(enum ibv_event_type type)
{
	switch (type) {
	case IBV_EVENT_DEVICE_FATAL:
		return EVENT_OF_DEVICE;
	case IBV_EVENT_PORT_ACTIVE:
	case IBV_EVENT_PORT_ERR:
	case IBV_EVENT_LID_CHANGE:
	case IBV_EVENT_PKEY_CHANGE:
	case IBV_EVENT_SM_CHANGE:
	case IBV_EVENT_CLIENT_REREGISTER:
	case IBV_EVENT_GID_CHANGE:
		return EVENT_OF_PORT;
	case IBV_EVENT_CQ_ERR:
		return EVENT_OF_CQ;
	case IBV_EVENT_QP_FATAL:
	case IBV_EVENT_QP_REQ_ERR:
	case IBV_EVENT_QP_ACCESS_ERR:
	case IBV_EVENT_COMM_EST:
	case IBV_EVENT_SQ_DRAINED:
	case IBV_EVENT_PATH_MIG:
	case IBV_EVENT_PATH_MIG_ERR:
	case IBV_EVENT_QP_LAST_WQE_REACHED:
		return EVENT_OF_QP;
	case IBV_EVENT_SRQ_ERR:
	case IBV_EVENT_SRQ_LIMIT_REACHED:
		return EVENT_OF_SRQ;
	default:
		return EVENT_OF_OTHER;
	}
}
