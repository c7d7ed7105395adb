/* SPDX-License-Identifier: MIT */
#include "tests/connectx/fabric.h"

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/clock.h"
#include "tests/connectx/host.h"

#define NODES (1U << (24 - HANDLE_BITS))
#define PACKETS 8

/* Any other value of a packet's `at` is the node that is to answer it. No process is node 0. */
#define AT_HOME 0

struct fabric {
	atomic_uint joins;
	struct node {
		atomic_uint wakes;
		atomic_uint at[PACKETS];
	} nodes[NODES];
	struct packet packets[NODES][PACKETS];
};

static int file;
static struct fabric *fabric;
static unsigned int self;
static bool is_taken[PACKETS];

/* A lock belongs to an open file, so a child needs its own. */
static void reopen_in_child(void)
{
	close(file);
	file = host_open("fabric", O_RDWR);
	self = 0;
}

__attribute__((constructor)) static void open_file(void)
{
	file = host_open("fabric", O_RDWR);
	if (ftruncate(file, sizeof(*fabric)) < 0)
		err(EXIT_FAILURE, "cannot make the model's fabric");
	pthread_atfork(NULL, NULL, reopen_in_child);
}

/* A node's process has a lock on one byte, which the kernel drops when the process ends. */
static struct flock lock_of(unsigned int node)
{
	return (struct flock){ .l_type = F_WRLCK, .l_start = node, .l_len = 1 };
}

static bool is_alive(unsigned int node)
{
	struct flock lock = lock_of(node);

	return node == self || fcntl(file, F_GETLK, &lock) < 0 || lock.l_type != F_UNLCK;
}

/* Nodes are taken in turn, so that the numbers of a process that has ended stay unused for long. */
int fabric_join(void)
{
	if (!fabric) {
		void *shared =
			mmap(NULL, sizeof(*fabric), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);

		if (shared == MAP_FAILED)
			return -errno;
		fabric = shared;
	}
	for (unsigned int i = 0, first = fabric->joins++; i < NODES; i++) {
		const unsigned int node = (first + i) % NODES;
		struct flock lock = lock_of(node);

		if (node != AT_HOME && fcntl(file, F_OFD_SETLK, &lock) == 0) {
			self = node;
			return 0;
		}
	}
	return -EUSERS;
}

bool fabric_is_joined(void)
{
	return self != 0;
}

uint32_t fabric_number(uint32_t handle)
{
	return self << HANDLE_BITS | handle;
}

static void wake(unsigned int node)
{
	fabric->nodes[node].wakes++;
	syscall(SYS_futex, &fabric->nodes[node].wakes, FUTEX_WAKE, 1);
}

static size_t index_of(const struct packet *packet)
{
	return (size_t)(packet - fabric->packets[self]);
}

static bool is_home(size_t i)
{
	atomic_uint *at = &fabric->nodes[self].at[i];
	unsigned int node = *at;

	if (node == AT_HOME)
		return true;
	if (is_alive(node))
		return false;
	if (atomic_compare_exchange_strong(at, &node, AT_HOME))
		fabric->packets[self][i].answer = ANSWER_NONE;
	return true;
}

struct packet *fabric_take(void)
{
	for (size_t i = 0; i < PACKETS; i++) {
		if (!is_taken[i] && is_home(i)) {
			is_taken[i] = true;
			return &fabric->packets[self][i];
		}
	}
	return NULL;
}

void fabric_send(struct packet *packet)
{
	const unsigned int node = (packet->destination_qp >> HANDLE_BITS) % NODES;

	packet->answer = ANSWER_NONE;
	fabric->nodes[self].at[index_of(packet)] = node;
	if (node != self)
		wake(node);
}

bool fabric_is_answered(struct packet *packet)
{
	return is_home(index_of(packet));
}

void fabric_release(struct packet *packet)
{
	is_taken[index_of(packet)] = false;
}

bool fabric_serve(void (*respond)(struct packet *packet))
{
	bool served = false;

	for (unsigned int node = 1; node < NODES; node++) {
		for (size_t i = 0; i < PACKETS; i++) {
			if (fabric->nodes[node].at[i] != self)
				continue;
			respond(&fabric->packets[node][i]);
			fabric->nodes[node].at[i] = AT_HOME;
			if (node != self)
				wake(node);
			served = true;
		}
	}
	return served;
}

static off_t place_in_file(const struct packet *packet, size_t offset)
{
	return (const char *)packet->data + offset - (const char *)fabric;
}

bool fabric_load(struct packet *packet, size_t offset, uint64_t address, size_t length)
{
	const struct iovec memory = { address_to_pointer(address), length };

	return pwritev2(file, &memory, 1, place_in_file(packet, offset), 0) == (ssize_t)length;
}

bool fabric_store(const struct packet *packet, size_t offset, uint64_t address, size_t length)
{
	const off_t place = place_in_file(packet, offset);
	const size_t most = length - 1;

	return length == 0 ||
	       (pread(file, address_to_pointer(address), most, place) == (ssize_t)most &&
		pread(file, address_to_pointer(address + most), 1, place + (off_t)most) == 1);
}

uint32_t fabric_wakes(void)
{
	return fabric->nodes[self].wakes;
}

void fabric_sleep(uint32_t wakes, uint64_t deadline)
{
	const struct timespec until = { (time_t)(deadline / NSEC_PER_SEC),
					(long)(deadline % NSEC_PER_SEC) };

	syscall(SYS_futex, &fabric->nodes[self].wakes, FUTEX_WAIT_BITSET, wakes,
		deadline == UINT64_MAX ? NULL : &until, NULL, FUTEX_BITSET_MATCH_ANY);
}

void fabric_wake_self(void)
{
	wake(self);
}
