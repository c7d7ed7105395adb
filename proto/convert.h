/* SPDX-License-Identifier: MIT */
/*
 * Verbs' structs to and from the messages of verbs.proto.
 *
 * A message made here may point into the struct that it was made from. The *_from_wire() functions
 * take NULL as all zeroes, and return false if a value does not fit its field.
 */
#pragma once

#include <infiniband/verbs.h>
#include <stdbool.h>

#include "proto/port_attr.h"
#include "proto/verbs.pb-c.h"

/* A QpAttr, and the messages inside it. */
struct wire_qp_attr {
	Vb__QpAttr attr;
	Vb__QpCap cap;
	Vb__AhAttr path, alt_path;
};

void odp_caps_to_wire(Vb__OdpCaps *to, const struct ibv_odp_caps *from);
void device_attr_to_wire(Vb__DeviceAttr *to, const struct ibv_device_attr *from);
void port_attr_to_wire(Vb__PortAttr *to, const union port_attr *from);
void gid_entry_to_wire(Vb__GidEntry *to, const struct ibv_gid_entry *from);
void ah_attr_to_wire(Vb__AhAttr *to, const struct ibv_ah_attr *from);
void qp_cap_to_wire(Vb__QpCap *to, const struct ibv_qp_cap *from);
void qp_attr_to_wire(struct wire_qp_attr *to, const struct ibv_qp_attr *from);
void srq_attr_to_wire(Vb__SrqAttr *to, const struct ibv_srq_attr *from);
void sge_to_wire(Vb__Sge *to, const struct ibv_sge *from);

bool odp_caps_from_wire(struct ibv_odp_caps *to, const Vb__OdpCaps *from);
bool device_attr_from_wire(struct ibv_device_attr *to, const Vb__DeviceAttr *from);
bool port_attr_from_wire(union port_attr *to, const Vb__PortAttr *from);
bool gid_entry_from_wire(struct ibv_gid_entry *to, const Vb__GidEntry *from);
bool ah_attr_from_wire(struct ibv_ah_attr *to, const Vb__AhAttr *from);
bool qp_cap_from_wire(struct ibv_qp_cap *to, const Vb__QpCap *from);
bool qp_attr_from_wire(struct ibv_qp_attr *to, const Vb__QpAttr *from);
bool srq_attr_from_wire(struct ibv_srq_attr *to, const Vb__SrqAttr *from);
bool sge_from_wire(struct ibv_sge *to, const Vb__Sge *from);
