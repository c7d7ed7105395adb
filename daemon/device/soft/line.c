/* SPDX-License-Identifier: MIT */
#include "daemon/device/soft/line.h"

#include <sys/epoll.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "daemon/device/soft/block.h"
#include "daemon/device/soft/connection.h"
#include "daemon/device/soft/injection.h"

/* Packets that a line handles before other sockets have their turn. */
#define BATCH 32
#define RECALL_NS (20 * NSEC_PER_MSEC)
/* A peer that reads nothing costs no more than this. It is two for each port of a tenant. */
#define MAX_WAITING (2 * FABRIC_BINDINGS_PER_TENANT)

struct waiting_packet {
	struct list in_queue;
	bool is_received;
	struct soft_cm_packet packet;
};

static struct list lines = { &lines, &lines };

static void free_queue(struct list *queue)
{
	struct waiting_packet *waiting;

	list_for_each(waiting, queue, in_queue)
		free(waiting);
}

/* Only for a handler. */
static void close_line(struct soft_line *line)
{
	line->is_broken = true;
	list_remove(&line->in_lines);
	soft_connections_lose_line(line);
	soft_timer_stop(&line->timer);
	soft_watch_close(&line->watch);
	free_queue(&line->outbox);
	free_queue(&line->withheld);
	free(line);
}

static void break_line(struct soft_line *line)
{
	line->is_broken = true;
	soft_timer_start(&line->timer, 0);
}

static void enqueue(struct soft_line *line, struct list *queue, const struct soft_cm_packet *packet,
		    bool is_received)
{
	struct waiting_packet *waiting =
		line->n_waiting < MAX_WAITING ? malloc(sizeof(*waiting)) : NULL;

	if (!waiting) {
		break_line(line);
		return;
	}
	waiting->is_received = is_received;
	waiting->packet = *packet;
	list_append(queue, &waiting->in_queue);
	line->n_waiting++;
}

static void dequeue(struct soft_line *line, struct waiting_packet *waiting)
{
	list_remove(&waiting->in_queue);
	line->n_waiting--;
	free(waiting);
}

/* False if it must wait. A peer that has hung up needs nothing, but what it sent still counts. */
static bool transmit(struct soft_line *line, const struct soft_cm_packet *packet)
{
	if (send(line->watch.fd, packet, sizeof(*packet), MSG_DONTWAIT | MSG_NOSIGNAL) >= 0)
		return true;
	if (errno == EAGAIN)
		return false;
	if (errno != EPIPE && errno != ECONNRESET)
		break_line(line);
	return true;
}

static bool is_withheld(const struct soft_cm_packet *packet)
{
	return soft_is_faulty && soft_device_is_cut_off(packet->device);
}

void soft_line_send(struct soft_line *line, const struct soft_cm_packet *packet)
{
	if (line->is_broken)
		return;
	if (is_withheld(packet)) {
		enqueue(line, &line->withheld, packet, false);
	} else if (line->watch.fd < 0 || !list_is_empty(&line->outbox) || !transmit(line, packet)) {
		enqueue(line, &line->outbox, packet, false);
		soft_watch_change(&line->watch, EPOLLIN | EPOLLOUT);
	}
}

static void flush(struct soft_line *line)
{
	struct waiting_packet *waiting;

	list_for_each(waiting, &line->outbox, in_queue) {
		if (line->is_broken || !transmit(line, &waiting->packet))
			return;
		dequeue(line, waiting);
	}
	soft_watch_change(&line->watch, EPOLLIN);
}

static void take_in(struct soft_line *line, const struct soft_cm_packet *packet)
{
	if (line->is_broken)
		return;
	if (is_withheld(packet))
		enqueue(line, &line->withheld, packet, true);
	else if (!soft_connection_hear(line, packet))
		break_line(line);
}

/* False if there is nothing more to read for now. */
static bool receive(struct soft_line *line)
{
	struct soft_cm_packet packet;
	const ssize_t length =
		recv(line->watch.fd, &packet, sizeof(packet), MSG_DONTWAIT | MSG_TRUNC);

	/* This error comes once, before the packets that the peer has left. */
	if (length < 0 && (errno == EAGAIN || errno == ECONNRESET))
		return false;
	if (length == sizeof(packet))
		take_in(line, &packet);
	else
		line->is_broken = true;
	return !line->is_broken;
}

static void on_ready(struct soft_watch *watch, uint32_t events)
{
	struct soft_line *line = container_of(watch, struct soft_line, watch);

	if (events & EPOLLOUT)
		flush(line);
	for (int i = 0; i < BATCH && receive(line); i++)
		;
	if (line->is_broken)
		close_line(line);
}

static void call(struct soft_line *line)
{
	Vb__Fabric__ToFabric request = VB__FABRIC__TO_FABRIC__INIT;
	Vb__Fabric__Line body = VB__FABRIC__LINE__INIT;
	int r;

	body.session = line->session;
	request.body_case = VB__FABRIC__TO_FABRIC__BODY_CALL;
	request.call = &body;
	r = soft_fabric_ask(&request);
	if (r == -EAGAIN)
		soft_timer_start(&line->timer, RECALL_NS);
	else if (r < 0)
		break_line(line);
}

static void on_timer(struct soft_timer *timer)
{
	struct soft_line *line = container_of(timer, struct soft_line, timer);

	if (line->is_broken || (line->watch.fd < 0 && list_is_empty(&line->users)))
		close_line(line);
	else if (line->watch.fd < 0)
		call(line);
}

static struct soft_line *find_line(uint64_t session, bool is_incoming)
{
	struct soft_line *line;

	list_for_each(line, &lines, in_lines)
		if (line->session == session && line->is_incoming == is_incoming &&
		    !line->is_broken)
			return line;
	return NULL;
}

static struct soft_line *new_line(uint64_t session, bool is_incoming)
{
	struct soft_line *line = malloc(sizeof(*line));

	if (!line)
		return NULL;
	*line = (struct soft_line){
		.watch = { .fd = -1, .handle = on_ready },
		.session = session,
		.is_incoming = is_incoming,
		.timer.expire = on_timer,
	};
	list_init(&line->timer.in_timers);
	list_init(&line->outbox);
	list_init(&line->withheld);
	list_init(&line->users);
	list_append(&lines, &line->in_lines);
	return line;
}

struct soft_line *soft_line_to(uint64_t session)
{
	struct soft_line *line = find_line(session, false);

	if (line)
		return line;
	line = new_line(session, false);
	if (line)
		call(line);
	return line;
}

static void bring_up(struct soft_line *line, int fd)
{
	soft_timer_stop(&line->timer);
	line->watch.fd = fd;
	if (soft_watch_start(&line->watch, EPOLLIN | EPOLLOUT) < 0)
		close_line(line);
}

void soft_line_called(uint64_t session, bool is_gone, int fd)
{
	struct soft_line *line = find_line(session, false);

	if (!line || line->watch.fd >= 0)
		closep(&fd);
	else if (fd >= 0)
		bring_up(line, fd);
	else if (is_gone)
		close_line(line);
	else
		soft_timer_start(&line->timer, RECALL_NS);
}

void soft_line_accept(uint64_t session, int fd)
{
	struct soft_line *line = find_line(session, true);

	if (line)
		close_line(line);
	line = new_line(session, true);
	if (line)
		bring_up(line, fd);
	else
		close(fd);
}

void soft_lines_recall(void)
{
	struct soft_line *line;

	list_for_each(line, &lines, in_lines)
		if (line->watch.fd < 0 && !line->is_broken)
			soft_timer_start(&line->timer, RECALL_NS);
}

void soft_lines_release(void)
{
	struct waiting_packet *waiting;
	struct soft_line *line;
	struct list withheld;

	list_for_each(line, &lines, in_lines) {
		list_init(&withheld);
		list_move_all(&withheld, &line->withheld);
		list_for_each(waiting, &withheld, in_queue) {
			const struct waiting_packet copy = *waiting;

			dequeue(line, waiting);
			(copy.is_received ? take_in : soft_line_send)(line, &copy.packet);
		}
	}
}
