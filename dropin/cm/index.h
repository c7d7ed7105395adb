/* SPDX-License-Identifier: MIT */
/*
 * librdmacm knows a device by its GUID and its index together. It gets indices that the drop-in
 * makes up, from ibv_get_device_index() and in each route. They tell apart devices that have one
 * GUID, as Soft-RoCE and Soft-iWARP on one interface do.
 *
 * librdmacm also opens a device only once, and keeps the context and a PD for good. Those are
 * useless after their session has ended, and to a child of fork(). So a device has a new index in
 * each session. librdmacm then finds that a route names an unknown device, lists the devices again,
 * and opens that one.
 */
#pragma once

/*
 * `session` is a session's number. Indices rise in the order of the first calls, and librdmacm
 * sorts its devices by them. With no memory it gives -1, for which librdmacm goes by the GUID
 * alone.
 */
__attribute__((visibility("hidden"))) int index_of_device(int session, const char *name);
