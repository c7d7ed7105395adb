/* SPDX-License-Identifier: MIT */
/*
 * The faults that the operator has put into this process's soft devices.
 *
 * Those that touch traffic act between messages, since a message that stopped halfway could not be
 * sent again.
 */
#pragma once

#include "daemon/device/soft/context.h"
#include "proto/link.h"

/* Whether there is any. The data path looks at nothing else until there is. */
extern bool soft_is_faulty;

void soft_faults_clear(void);
/* `device` is the GUID of the fault's device. There is room for FAULTS_MAX. */
void soft_faults_add(const Vb__Link__Injected *injected, __be64 device,
		     struct fault_counts *counts);

bool soft_has_fault(Vb__Fault__Kind kind, __be64 device);

/* Whether the port is down, or its cable is out. */
bool soft_is_cut_off(struct ibv_context *context);
bool soft_device_is_cut_off(__be64 device);

/* How long a send waits after it is posted. */
uint64_t soft_delay_ns(struct ibv_context *context);

/* These use up a failure if there is one. Only work that a peer answers can fail remotely. */
bool soft_spoil(Vb__Fault__Kind kind, __be64 device);
bool soft_spoil_registration(struct ibv_context *context);
enum ibv_wc_status soft_spoil_work(struct ibv_context *context, bool is_answered);

/* Whether soft_spoil_work() would find a failure. */
bool soft_would_spoil_work(struct ibv_context *context, bool is_answered);
