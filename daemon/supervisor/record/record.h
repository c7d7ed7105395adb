/* SPDX-License-Identifier: MIT */
/*
 * What the next supervisor must know of each session, and cannot take a worker's word for. The
 * records are in one memfd in the store, which no worker has.
 *
 * A supervisor can be killed between any two instructions. So whatever it tells a worker is
 * written here first, and each word makes sense without its neighbours. The next one then has a
 * whole ledger before it serves anything. To ask the workers instead would mean believing them,
 * holding up a tenant until all had answered, and ending any that was slow.
 */
#pragma once

#include <linux/seccomp.h>
#include <stdbool.h>

#include "daemon/supervisor/config/config.h"
#include "daemon/supervisor/soft/fabric.h"
#include "daemon/supervisor/systemd/store.h"

/* With RECORD_MAX_CLOCKS, this bounds the store: see FileDescriptorStoreMax= in the unit. */
#define RECORD_MAX_SESSIONS 2048
#define RECORD_MAX_CLOCKS 8192

#define RECORD_MAX_RESOURCES 32
#define RECORD_MAX_RATES 8

/* The memfd's name in the store. */
#define RECORDS_NAME STORE_FIRST_NAME

/* Members are only added, at the end, and one that an older supervisor left out reads as 0. */
struct record {
	/* 0 unless the record is whole, and the session's descriptors are in the store. */
	_Atomic uint64_t id;
	uint64_t started_usec;
	int32_t worker;
	uint8_t is_held, is_ready, is_ending, is_provisioned;
	char tenant[CONFIG_NAME_SIZE];
	/* Of the client. The kernel keeps its user, groups and pid with the connection. */
	char process[PROCESS_NAME_SIZE], cgroup[CGROUP_SIZE];
	/* What it was last granted. */
	_Atomic uint64_t held[RECORD_MAX_RESOURCES];
	/* What last bound it: its tenant's, and those of a provision's parent. */
	struct record_policy {
		_Atomic uint64_t limits[RECORD_MAX_RESOURCES], rates[RECORD_MAX_RATES];
	} own, parent;
	struct fabric_leases leases;
	/* Of a provision's parent, in case its document cannot be read. Empty if it has none. */
	char parent_name[CONFIG_NAME_SIZE];
	/* What was read from the thread gate, and may have had no answer. Otherwise zeroes. */
	struct seccomp_notif thread_request;
	/* Of its soft devices: see Filter in fabric.proto. */
	_Atomic uint64_t group_filter;
};

/* A session's descriptors. Each value is the first letter of a name in the store. */
enum record_role {
	RECORD_LINK = 'L',
	RECORD_PROCESS = 'W',
	RECORD_TRAFFIC = 'T',
	RECORD_FABRIC = 'F',
	RECORD_CONNECTION = 'C',
	RECORD_THREAD_GATE = 'G',
};

/* Takes the records from the store, or starts them. */
int records_open(struct reason *reason);
void records_close(void);

/* Counts the supervisors that have opened them, this one included. */
uint64_t records_serial(void);

/* Each is higher than any that was given out since the records were started. */
uint64_t records_new_id(void);

/* The first whole record after `record`, which is NULL at the start. NULL at the end. */
struct record *records_next(const struct record *record);

/* Gives one of zeroes, for one session at a time to fill in. -EUSERS if all are whole. */
int record_new(struct record **out);
/* Drops its descriptors from the store too. */
void record_free(struct record *record);

void record_set_client(struct record *record, const struct identity *peer);

void record_write(_Atomic uint64_t *list, const uint64_t *values, size_t count);
void record_read(const _Atomic uint64_t *list, uint64_t *values, size_t count);

/* As store_put(), store_take() and store_drop(). The first does nothing with -1. */
int record_put(const struct record *record, enum record_role role, int fd);
int record_take(const struct record *record, enum record_role role);
void record_drop(const struct record *record, enum record_role role);

/* The same for the memfd of a tenant's rate clocks. */
int records_put_clocks(const char *tenant, int fd);
int records_take_clocks(const char *tenant);
void records_drop_clocks(const char *tenant);

/* Drops whatever in the store nobody has taken. */
void records_sweep(void);
