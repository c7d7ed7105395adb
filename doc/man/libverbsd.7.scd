libverbsd(7)

; SPDX-License-Identifier: MIT

# NAME

libverbsd - RDMA verbs through the verbsd daemon

# SYNOPSIS

```
#include <verbsd/verbsd.h>
#include <verbsd/tenant.h>
#include <verbsd/admin.h>
#include <verbsd/dma.h>

cc program.c $(pkg-config --cflags --libs verbsd)
```

# DESCRIPTION

libverbsd gives RDMA to a program that has no root, no device nodes and no
locked-memory allowance. *vb_X* does what *ibv_X* does. Handles are opaque, and
values are verbs' own structs and flags. The library does not link libibverbs.

A program's connection to the daemon is a _session_, which owns every object
that is made through it. The daemon serves the session from a process of its
own, the _worker_. It charges the objects to a _tenant_, the set of users and
limits in which the operator has put the program's user.

Every call is thread-safe, except on the objects of a thread domain and on an
admin connection. A session belongs to the process that made it: a child of
*fork*(2) has neither its rings nor its buffers, and its calls on the session's
objects fail with *ECONNRESET*. See also *vb_fork*(3).

A call that waits for the device, as *vb_modify_qp*(3) does on a NIC, holds up
neither the work of other QPs nor other threads' calls on other objects. A
session serves up to 16 calls at a time. Calls on one QP take turns.

A thread may be cancelled while it waits in *vb_get_cq_event*(3),
*vb_get_async_event*(3) or *vb_get_request*(3). A post, a poll or a request to
the daemon is never cut short by *pthread_cancel*(3). Nor is *vb_resolve*(3),
*vb_dial*(3) or *vb_accept*(3).

So that later releases can add members, the library's structs carry their own
size, which *VB_QP_ATTR*() and its like fill in. Members that are left out are
0, which means the default. A query that fills one of verbs' structs takes that
struct's size as an argument.

In C++ those macros give a temporary, which has no address. Keep it in a
variable, as in "const auto attr = VB_CQ_ATTR(.entries = 256);", and give the
members in the order of the struct.

_programming.md_, in the documentation directory, explains the concepts, and
_examples/_ beside it has whole programs.

# CALLS

Sessions
	*vb_connect*(3), *vb_last_error*(3), *vb_query_tenant*(3),
	*vb_amount*(3)

Held sessions
	*vb_attach*(3), *vb_find_mr*(3), *vb_pd_of_mr*(3)

Devices
	*vb_get_device_list*(3), *vb_open_device*(3), *vb_query_device*(3),
	*vb_query_gid*(3), *vb_query_feature*(3), *vb_get_async_event*(3)

Domains
	*vb_alloc_pd*(3), *vb_alloc_td*(3), *vb_alloc_parent_domain*(3)

Memory
	*vb_alloc_buffer*(3), *vb_map_buffer*(3), *vb_share_memory*(3),
	*vb_fork*(3), *vb_reg_mr*(3), *vb_reg_dmabuf_mr*(3),
	*vb_mr_read*(3), *vb_query_odp_caps*(3), *vb_advise_mr*(3),
	*vb_rereg_mr*(3), *vb_alloc_mw*(3)

Completions
	*vb_create_cq*(3), *vb_poll_cq*(3), *vb_poll_cq_timed*(3),
	*vb_create_comp_channel*(3)

Queues
	*vb_create_qp*(3), *vb_connect_qp*(3), *vb_modify_qp*(3),
	*vb_query_qp_data_in_order*(3), *vb_create_srq*(3), *vb_create_ah*(3),
	*vb_query_ece*(3), *vb_attach_mcast*(3),
	*vb_post_send*(3), *vb_post_recv*(3)

Connecting by address
	*vb_listen*(3), *vb_dial*(3), *vb_check_connection*(3),
	*vb_get_host_list*(3)

Operators
	*vb_admin_connect*(3), *vb_admin_list_sessions*(3),
	*vb_admin_list_tenants*(3), *vb_admin_list_objects*(3),
	*vb_admin_list_refusals*(3), *vb_admin_revoke_session*(3),
	*vb_admin_reload*(3), *vb_admin_query_daemon*(3), *vb_admin_set_fault*(3)

Orchestrators
	*vb_admin_apply_provision*(3), *vb_admin_list_provisions*(3)

Barriers and byte order
	*vb_dma_to_device_barrier*(3), *vb_read_be32*(3)

# ERRORS

Calls return 0 or a count on success, and a negative errno on failure.
*vb_last_error*(3) then gives the reason. Unless its page says otherwise, a call
that fails changes nothing. These errors are common to the calls that can fail:

*ECONNRESET*
	The session has ended. Its event descriptors become readable, and
	outstanding work completes as flushed. Objects and memory stay valid until
	*vb_disconnect*(3).

*EDQUOT*
	The tenant is at one of the limits in *verbsd.conf*(5).

*EAGAIN*
	The tenant is so far past its *max_request_rate* that the request would
	wait for more than a second. Or *mlockall*(2) would lock a new ring or
	buffer, and *RLIMIT_MEMLOCK* has no room for it.

*ENOMEM*, *EMFILE*
	The program or the daemon is out of memory or descriptors.

*EFBIG*
	A ring, a buffer or a range to share is larger than the *RLIMIT_FSIZE* of
	both the program and the daemon.

*EINVAL*
	A struct's size is wrong, or objects of different contexts were mixed.

*E2BIG*
	A struct sets a member that this release of the library lacks.

*EOPNOTSUPP*
	The daemon is too old to know the request.

An error that the device gives is passed on.

# COMPATIBILITY

A program that was built with one 1.x release builds and runs with every later
one, and any such library works with any such daemon. Later releases add
functions, values of enumerations, and members at the end of the structs that
start with their size. _releases.md_ has the whole promise.

# ENVIRONMENT

*VERBSD_SOCKET*
	The daemon's socket; _/run/verbsd/socket_ by default.

*VERBSD_DEBUG*
	Words, separated by commas. "threads" checks the use of thread domains;
	see *vb_alloc_td*(3). "1", "true", "yes", "on" or "trace" makes the drop-in
	print each verb, and "all" does both. "0", "false", "no" and "off" do
	nothing. libverbsd itself never prints.

A set-user-ID or set-group-ID program ignores both.

# SEE ALSO

*verbsctl*(1), *verbsd*(8), *verbsd.conf*(5)
