/* SPDX-License-Identifier: MIT */
/* Faults that an operator puts into a soft device: see fault.proto. */
#pragma once

#include <infiniband/verbs.h>
#include <stdbool.h>

#include "proto/fault.pb-c.h"

#define FAULTS_MAX 64
#define FAULT_MAX_DELAY_USEC UINT64_C(60000000)

/* As verbsctl spells it. NULL if there is no such kind. */
static inline const char *fault_kind_name(unsigned int kind)
{
	static const char *const names[] = {
		[VB__FAULT__KIND__LINK_DOWN] = "link-down",
		[VB__FAULT__KIND__PORT_DOWN] = "port-down",
		[VB__FAULT__KIND__FAIL_REGISTRATIONS] = "fail-registrations",
		[VB__FAULT__KIND__FAIL_COMPLETIONS] = "fail-completions",
		[VB__FAULT__KIND__DELAY] = "delay",
		[VB__FAULT__KIND__VANISH] = "vanish",
		[VB__FAULT__KIND__REJECT_CONNECTIONS] = "reject-connections",
		[VB__FAULT__KIND__TIMEOUT_CONNECTIONS] = "timeout-connections",
		[VB__FAULT__KIND__PEER_VANISH] = "peer-vanish",
	};

	return kind <= VB__FAULT__KIND__PEER_VANISH ? names[kind] : NULL;
}

static inline bool fault_is_counted(Vb__Fault__Kind kind)
{
	return kind == VB__FAULT__KIND__FAIL_REGISTRATIONS ||
	       kind == VB__FAULT__KIND__FAIL_COMPLETIONS ||
	       kind == VB__FAULT__KIND__REJECT_CONNECTIONS ||
	       kind == VB__FAULT__KIND__TIMEOUT_CONNECTIONS;
}

/* Any work request can end with one of these. */
static inline bool fault_status_is_local(uint32_t status)
{
	return status == IBV_WC_LOC_LEN_ERR || status == IBV_WC_LOC_QP_OP_ERR ||
	       status == IBV_WC_LOC_PROT_ERR || status == IBV_WC_FATAL_ERR ||
	       status == IBV_WC_GENERAL_ERR;
}

/* Only one in the send queue of an RC QP can end with one of these. */
static inline bool fault_status_is_remote(uint32_t status)
{
	return status == IBV_WC_BAD_RESP_ERR ||
	       (status >= IBV_WC_REM_INV_REQ_ERR && status <= IBV_WC_RNR_RETRY_EXC_ERR);
}
