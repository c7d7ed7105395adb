/* SPDX-License-Identifier: MIT */
#include "tests/fuzz/host.h"

#include <event2/event.h>
#include <pthread.h>
#include <semaphore.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <syslog.h>

#include "daemon/supervisor/config/file.h"
#include "daemon/supervisor/config/policy.h"
#include "daemon/supervisor/soft/fabric.h"
#include "proto/client.h"
#include "tests/fuzz/fuzz.h"
#include "tests/harness/raw_objects.h"

#define LINK_MESSAGE(Type, name, ...)                                                           \
	(&(Vb__Link__##Type){ .base = PROTOBUF_C_MESSAGE_INIT(&vb__link__##name##__descriptor), \
			      __VA_ARGS__ })
#define ORDER(CASE, member, body)                                                        \
	LINK_MESSAGE(ToWorker, to_worker, .body_case = VB__LINK__TO_WORKER__BODY_##CASE, \
		     .member = (body))

/* Every claim is granted, so the connection manager finds the conflicts. */
#define PICKED_PORT 50000

/* A thread that spun would fill the coverage counters with noise. An input can reach each quota. */
static const char configuration[] =
	"[daemon]\n poll = sleep\n"
	"[device soft0]\n soft = full\n"
	"[device bare0]\n soft = bare\n"
	"[tenant fuzz]\n"
	"gid = ::/0\n peers = ::/1, fe80::/10, ff0e::/16\n pkeys = 0xffff\n"
	"service_levels = 0-7\n traffic_classes = 0-127\n"
	"max_message_rate = 10000\n max_request_rate = 1000000000\n"
	"max_contexts = 3\n max_threads = 5\n max_pds = 8\n max_mrs = 12\n max_cqs = 16\n"
	"max_channels = 3\n max_qps = 16\n max_srqs = 3\n max_ahs = 4\n max_buffers = 4\n"
	"max_memory = 8 MiB\n max_pinned = 512 KiB\n max_odp = 512 KiB\n max_mws = 4\n"
	"max_cm_ids = 8\n max_cm_requests = 3\n max_cm_events = 12\n max_memberships = 3\n";

static struct {
	int link;
	struct amounts limits;
	struct rate_clocks *clocks;
	/* The worker's, and the spare one. */
	struct port {
		struct fabric_port *port;
		int socket;
		struct fabric_leases leases;
		_Atomic uint64_t filter;
	} ports[2];
	struct fabric_account account;
	/* The first is posted for the worker's Ready, and for each Detached. */
	sem_t vacant, described;
	pthread_mutex_t lock;
	struct amounts totals;
	struct frame inventory;
} host = { .lock = PTHREAD_MUTEX_INITIALIZER };

static void tell(const Vb__Link__ToWorker *order, const int *fds, size_t n_fds)
{
	const int r = frame_send(host.link, order, fds, n_fds, 0);

	REQUIRE(r == 0, "cannot write to the worker: %s", frame_strerror(r));
}

static void await(sem_t *semaphore)
{
	TEMP_FAILURE_RETRY(sem_wait(semaphore));
}

static void judge(const Vb__Link__Hold *hold)
{
	const struct amounts wanted = amounts_from_list(hold->amounts, hold->n_amounts);
	Vb__Refusal *refusal =
		RAW_MESSAGE(Refusal, refusal, .error = EDQUOT, .reason = (char *)"over the quota");
	Vb__Link__Verdict *verdict = LINK_MESSAGE(Verdict, verdict, .n_tenant_use = RESOURCE_COUNT,
						  .tenant_use = host.totals.of);

	for (size_t i = 0; i < RESOURCE_COUNT; i++)
		if (wanted.of[i] > host.limits.of[i])
			verdict->refusal = refusal;
	pthread_mutex_lock(&host.lock);
	if (!verdict->refusal)
		host.totals = wanted;
	pthread_mutex_unlock(&host.lock);
	tell(ORDER(VERDICT, verdict, verdict), NULL, 0);
}

/* A supervisor would kill the worker for a bad errno, and shows the rest to an operator. */
static void check_report(const Vb__Link__Refused *refused)
{
	static const char attribution[] = "the program says: ";
	const char *reason = refused->refusal->reason;

	REQUIRE(refused->refusal->error > 0 && refused->refusal->error <= MAX_ERRNO,
		"a refusal has the error %u", refused->refusal->error);
	if (refused->origin != VB__ORIGIN__ORIGIN_PROGRAM)
		return;
	REQUIRE(!refused->limit && strncmp(reason, attribution, strlen(attribution)) == 0 &&
			strlen(reason) <= strlen(attribution) + MAX_REPORT_BYTES,
		"a report poses as the daemon's, or is too long: %s", reason);
	for (const char *c = reason; *c; c++)
		REQUIRE(*c >= ' ' && *c <= '~', "a report has the byte %d", *c);
}

static void on_link(evutil_socket_t link, _unused_ short what, _unused_ void *argument)
{
	_cleanup_(frame_clear) struct frame frame = {};
	const int r = frame_receive(link, &vb__link__to_supervisor__descriptor, &frame, 0);
	const Vb__Link__ToSupervisor *message = frame.message;

	REQUIRE(r == 0, "cannot read from the worker: %s", frame_strerror(r));
	switch (message->body_case) {
	case VB__LINK__TO_SUPERVISOR__BODY_HOLD:
		judge(message->hold);
		break;
	case VB__LINK__TO_SUPERVISOR__BODY_CLAIM:
		tell(ORDER(VERDICT, verdict,
			   LINK_MESSAGE(Verdict, verdict,
					RAW_SET(port, message->claim->port ?: PICKED_PORT))),
		     NULL, 0);
		break;
	case VB__LINK__TO_SUPERVISOR__BODY_OPEN:
		tell(ORDER(OPENED, opened, LINK_MESSAGE(Opened, opened, RAW_SET(error, ENOENT))),
		     NULL, 0);
		break;
	case VB__LINK__TO_SUPERVISOR__BODY_LOG:
		REQUIRE(message->log->priority > LOG_ERR, "%s", message->log->text);
		break;
	case VB__LINK__TO_SUPERVISOR__BODY_REFUSED:
		check_report(message->refused);
		break;
	case VB__LINK__TO_SUPERVISOR__BODY_READY:
	case VB__LINK__TO_SUPERVISOR__BODY_DETACHED:
		sem_post(&host.vacant);
		break;
	case VB__LINK__TO_SUPERVISOR__BODY_INVENTORY:
		host.inventory = frame_take(&frame);
		sem_post(&host.described);
		break;
	default:
		break;
	}
}

static void *supervise(void *events)
{
	event_base_dispatch(events);
	fuzz_fail(__FILE__, __LINE__, "the supervisor's event loop has ended");
}

static void *work(_unused_ void *argument)
{
	worker_main();
	fuzz_fail(__FILE__, __LINE__, "the worker has ended");
}

static void start_thread(void *(*run)(void *), void *argument)
{
	pthread_t thread;

	REQUIRE(pthread_create(&thread, NULL, run, argument) == 0, "cannot start a thread");
	pthread_detach(thread);
}

static struct config *load_configuration(void)
{
	_cleanup_(closep) int file = raw_memfd(0, 0);
	struct config *config;
	struct reason reason;
	char path[32];

	snprintf(path, sizeof(path), "/proc/self/fd/%d", file);
	REQUIRE(dprintf(file, "%s", configuration) > 0, "cannot write the configuration: %m");
	REQUIRE(config_load(&(struct config_source){ .path = path }, &config, &reason) == 0, "%s",
		reason.text);
	return config;
}

/* Takes over `fabric`. */
static void send_start(int fabric)
{
	_cleanup_(config_freep) struct config *config = load_configuration();
	const struct tenant_config *tenant = config_tenant(config, "fuzz");
	_cleanup_(freep) Vb__Link__Policy *policy = policy_new(config, tenant);
	Vb__Link__Descriptor roles[] = { VB__LINK__DESCRIPTOR__FABRIC, VB__LINK__DESCRIPTOR__CLOCKS,
					 VB__LINK__DESCRIPTOR__TRAFFIC };
	int fds[] = { fabric, raw_memfd(LINK_PAGE_BYTES, RAW_SEALS),
		      raw_memfd(LINK_PAGE_BYTES, RAW_SEALS) };
	Vb__Link__Start *start = LINK_MESSAGE(
		Start, start, .hello = RAW_MESSAGE(Hello, hello, .version = PROTOCOL_VERSION),
		.session = HOST_SESSION, .policy = policy, .n_descriptors = ARRAY_SIZE(roles),
		.descriptors = roles, .held = LINK_MESSAGE(Held, held));

	host.limits = tenant->limits;
	host.clocks = mmap(NULL, LINK_PAGE_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, fds[1], 0);
	REQUIRE(host.clocks != MAP_FAILED, "cannot map the clocks: %m");
	tell(ORDER(START, start, start), fds, ARRAY_SIZE(fds));
	for (size_t i = 0; i < ARRAY_SIZE(fds); i++)
		closep(&fds[i]);
}

static void open_link(void)
{
	int ends[2] = { -1, -1 };

	/* The place is taken first, so that neither end lands on it. */
	REQUIRE(dup2(STDERR_FILENO, LINK_FD) == LINK_FD &&
			socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends) == 0 &&
			dup2(ends[1], LINK_FD) == LINK_FD,
		"cannot make the link: %m");
	close(ends[1]);
	host.link = ends[0];
}

static void open_port(struct fabric *fabric, uint64_t session, struct port *port)
{
	int ends[2] = { -1, -1 };

	REQUIRE(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends) == 0 &&
			fabric_port_new(fabric, session, ends[0], &port->leases, &port->filter,
					&host.account, &port->port) == 0,
		"cannot make a port of the fabric");
	port->socket = ends[1];
}

void host_start(void)
{
	struct event_base *events;
	struct fabric *fabric;

	open_link();
	sem_init(&host.vacant, 0, 0);
	sem_init(&host.described, 0, 0);
	events = event_base_new();
	REQUIRE(events && fabric_new(events, NULL, &fabric) == 0 &&
			event_add(event_new(events, host.link, EV_READ | EV_PERSIST, on_link, NULL),
				  NULL) == 0,
		"cannot make the supervisor's event loop");
	for (size_t i = 0; i < ARRAY_SIZE(host.ports); i++)
		open_port(fabric, HOST_SESSION + i, &host.ports[i]);
	send_start(host.ports[0].socket);
	start_thread(supervise, events);
	start_thread(work, NULL);
	await(&host.vacant);

	/* The worker has turned this off, and the checks need /proc/self. */
	prctl(PR_SET_DUMPABLE, 1);
}

int host_spare_port(void)
{
	return host.ports[1].socket;
}

int host_attach(void)
{
	int ends[2];

	for (size_t i = 0; i < RATE_COUNT; i++)
		host.clocks->spent_until[i] = 0;
	REQUIRE(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends) == 0, "cannot make a connection: %m");
	tell(ORDER(ATTACH, attach, LINK_MESSAGE(Attach, attach)), &ends[1], 1);
	close(ends[1]);
	return ends[0];
}

void host_await_detachment(void)
{
	await(&host.vacant);
}

struct amounts host_ledger(void)
{
	struct amounts totals;

	pthread_mutex_lock(&host.lock);
	totals = host.totals;
	pthread_mutex_unlock(&host.lock);
	totals.of[VB__RESOURCE__SESSIONS] = 0;
	return totals;
}

void host_throttle(void)
{
	host.clocks->spent_until[VB__RATE__MESSAGE_RATE] = clock_now() + NSEC_PER_MSEC;
}

const Vb__Inventory *host_describe(void)
{
	frame_clear(&host.inventory);
	tell(ORDER(DESCRIBE, describe, LINK_MESSAGE(Describe, describe)), NULL, 0);
	await(&host.described);
	return ((Vb__Link__ToSupervisor *)host.inventory.message)->inventory;
}
