verbsctl(1)

; SPDX-License-Identifier: MIT

# NAME

verbsctl - inspect and control verbsd

# SYNOPSIS

*verbsctl* _COMMAND_ [_ARGUMENT_...]

# DESCRIPTION

Every command takes *--help*, and all but *run* take *--json*. Tables are for
people, and may change. JSON only gains members; in it, a listing is an array and
sizes are in bytes. In both, control characters and invalid UTF-8 appear as
\\xNN.

# COMMANDS FOR USERS

All but *doctor*, *selftest* and *run --soft* need the caller to be in a tenant.

*doctor* [*--user* _NAME_]
	Check modules, device nodes, ports, GIDs, Landlock, the daemon, its
	memlock limit and group membership; move real data; and say what to fix.
	Root sees more, and can check another user. Only errors give exit status
	1, and warnings do not.

*selftest* [_DEVICE_] [*--cases* _NAME_,...] [*--seconds* _N_]
	Run a small job through the running daemon, compare that job with direct
	use of the device, and run the conformance tests, or the cases of them
	that are named. The last two use private daemons, so on a real device they
	need root or the group *rdma-direct*. It ends within 120 seconds, or _N_,
	and says what it had no time for. The report has no addresses, host names
	or user names, so it can be pasted into a bug report.

*whoami*
	The caller's tenant, its limits and its use.

*devices*
	Ports, GIDs, and whether each feature is native, emulated or absent.

*addresses* [*--device* _NAME_] [*--best*]
	The IP addresses at which peers can reach the caller's devices, the best
	first. They are the host's, also in a job with a network namespace of its
	own. *--best* prints only the first, for a script to publish.

*ping* [_HOST_] [*--port* _PORT_] [*--device* _NAME_] [*--size* _SIZE_] [*--count* _N_]
	Measure latency and bandwidth, with checked data. With no _HOST_, both
	ends are sessions on this machine. Otherwise they meet over TCP, on port
	18615 by default.

*ping --listen* [*--bind* _ADDRESS_] [*--port* _PORT_] [*--device* _NAME_]
	Serve one ping, from whoever connects first. There is no authentication.

*ping --cm* _HOST_ ..., *ping --cm --listen* ...
	The same, but the ends meet through the connection manager (rdma_cm), with
	no TCP. The address chooses the device, so *--device* is refused.

*run* [*--soft* [*--config* _FILE_]] *--* _PROGRAM_ [_ARGUMENT_...]
	Run an unmodified libibverbs program through verbsd. *--soft* starts a
	private daemon with the soft device, for the program and its children,
	and removes it when the program ends. *--config* configures that daemon.
	If the job loads a verbs library and never opens a device, *run* says so
	at the end.

# COMMANDS FOR OPERATORS

These are for root and the daemon's own user.

*sessions*
	Who is connected, and what each session uses and has moved.

*tenants*
	Use against limits.

*top* [*--interval* _SECONDS_] [*--count* _N_]
	Use and rates of tenants and sessions, every second by default. On a
	terminal the view is live, and *q* quits. Elsewhere, or with *--count*
	or *--json*, it prints one sample, or _N_ of them; 0 means without end.

*show* _SESSION_
	A session's objects as a tree, with QP states and peers.

*refusals* [*--tenant* _NAME_]
	The last 128 refusals of each tenant, and of users in no tenant: when,
	who, which limit, and the use. As many are kept of a tenant's error
	completions, and of what its programs say that the drop-in refused.

*revoke* _SESSION_ | *--tenant* _NAME_
	End sessions at once, and return when all their resources are free. The
	programs keep running, and may connect again.

*fault* _ACTION_ [*--device* _NAME_] [*--session* _ID_ | *--tenant* _NAME_] [*--status* _STATUS_]
	Make a soft device fail, for every session unless the flags say
	otherwise, and return when that is in force. A real device is refused.

	*link-down* loses all traffic, *port-down* also says so with an event,
	and *vanish* removes the device. *link-up*, *port-up* and *return* undo
	them. *delay* _TIME_ starts each send, write, read and atomic that much
	later, such as *20ms*. *list* shows the faults in force, and *clear*
	\[_ID_ | _KIND_] ends those that match.

	*reject-connections* [_N_] rejects the next _N_ connection requests, and
	*timeout-connections* [_N_] leaves them unanswered. *peer-vanish* ends
	the connections that were made by address, as if their peers had been
	killed, and rejects new ones until *peer-return*.

	*fail-registrations* [_N_] fails the next _N_ with *ENOMEM*, and
	*fail-completions* [_N_] ends the next _N_ work requests with _STATUS_:
	*GENERAL_ERR* (the default), *FATAL_ERR*, *LOC_LEN_ERR*, *LOC_PROT_ERR*
	or *LOC_QP_OP_ERR*; or, for RC sends alone, *BAD_RESP_ERR*,
	*REM_ACCESS_ERR*, *REM_INV_REQ_ERR*, *REM_OP_ERR*, *RETRY_EXC_ERR* or
	*RNR_RETRY_EXC_ERR*.

*reload*
	Have the daemon read its configuration again, and return when sessions
	have lost what it takes away. If it is wrong, the old one stays.

*metrics*
	Metrics in the Prometheus text format.

*provision* *apply* _FILE_ | *-*
	Make or change a provision, which is a tenant with a socket of its own,
	from a document in the format of *verbsd-provision*(5). It is all or
	nothing, safe to repeat, and returns when the provision is ready.

*provision* *list*, *provision* *show* _NAME_
	The provisions; or one, with its use, its limits and its document.

*provision* *delete* _NAME_
	End its sessions, remove it, and return when all its resources are free.
	To find none is no failure.

*provision* *cdi* _NAME_ [*--drop-in*]
	A Container Device Interface spec for the device
	verbsd/provision=_NAME_. It mounts the provision's directory at
	_/run/verbsd_ and sets *VERBSD_SOCKET*. With *--drop-in* it also mounts
	the libraries of *run* and sets *LD_PRELOAD*, for unmodified programs.

# ENVIRONMENT

*VERBSD_SOCKET*
	The daemon's socket; _/run/verbsd/socket_ by default. The admin socket
	is _admin_ beside it.

*VERBSD_DEBUG*
	With "1", a program under *run* prints each verb and its result.

# EXIT STATUS

0, or 1 for a failure, or 2 for a wrong call. Reasons go to standard error.

*selftest* gives 3 if nothing failed, but it was interrupted or no conformance
test could run.

*run* passes on the program's. It gives 127 if there is no such program, and 126
if it cannot be run, as when it is static or set-uid.

# SEE ALSO

*verbsd.conf*(5), *verbsd-provision*(5), *libverbsd*(7), *verbsd*(8)

_verbsctl.md_ in _@docdir@_
