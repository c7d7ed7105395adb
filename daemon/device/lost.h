/* SPDX-License-Identifier: MIT */
/*
 * What is left of a device that has gone.
 *
 * The kernel cannot finish removing some devices until their contexts are closed, which must not
 * wait for a program. So the worker destroys the real objects at once, and keeps stand-ins that
 * fail every verb with EIO. The data path then needs no test for it.
 */
#pragma once

#include "daemon/device/device.h"

/* Whether an open device has been removed, or is being removed. */
bool device_has_gone(const struct device *device);

/*
 * A stand-in for a QP, CQ, SRQ, address handle or channel, all of which start with their context.
 * The verb that would destroy the real one frees it. NULL without memory.
 */
void *device_stand_in(const void *object, size_t size);

/* Closes the device, which has no objects left, and puts a stand-in in its place. */
void device_abandon(struct device *device);
