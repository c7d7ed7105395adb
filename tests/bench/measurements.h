/* SPDX-License-Identifier: MIT */
/* The measurements, by the file that has them. */
#pragma once

#include "tests/bench/bench.h"

/* bare.c */
measurement bare_round_trip, bare_rate;

/* writes.c. The size is that of the crowd of idle QPs, and of MRs. */
measurement round_trip, rate_in_domain, rate_without_domain, rate_staged, rate_zero_copy;
measurement instant_round_trip, instant_rate, instant_round_trip_in_crowd;
obstacle unless_soft;

/* perftest.c. The size is a message's. */
measurement write_bandwidth_through, write_bandwidth_direct;
measurement write_rate_through, write_rate_direct;
measurement send_latency_through, send_latency_direct;
obstacle unless_direct, unless_perftest;

/* query.c */
measurement qp_query, socket_echo;

/* commands.c. The size is the time of a command, in milliseconds. */
measurement write_beside_commands, slow_command;
obstacle unless_slowable;

/* start.c */
measurement session_at_rest, program_at_rest, session_back_to_back, program_back_to_back;

/* clients.c. The size is their number. */
measurement rate_of_many, rate_of_one;
obstacle unless_two_cores;

/* sessions.c. The size is their number. */
measurement daemon_memory, client_memory, worker_wakeups, supervisor_wakeups;
obstacle unless_surveyable;

/* idle.c */
measurement idle_cpu, trickle_cpu, idle_wakeups, trickle_wakeups;

/* syscalls.c */
measurement syscalls_per_write, syscalls_per_query;
obstacle unless_traceable;

/* registration.c. The size is the MR's, in MiB. */
measurement register_odp, register_pinned, start_anew, start_attached;
obstacle unless_native_odp;

/* unmodified.c. "Many" is the size, and "few" a tenth of it. For one MR, the size is in MiB. */
measurement plain_register_again, plain_query;
measurement many_mrs, few_mrs, many_mrs_on_old_kernel, few_mrs_on_old_kernel;
measurement many_threads_again, few_threads_again, many_threads_fresh, few_threads_fresh;
measurement reg_stall, reg_call, dereg_stall, dereg_call;
measurement fork_with_mr, fork_without_mr, spawn_with_mr, spawn_without_mr;
measurement many_cqs, few_cqs, many_cqs_with_qps, few_cqs_with_qps;
measurement connect_through, connect_direct, reconnect_through, reconnect_direct;
obstacle unless_preloadable, unless_direct_and_preloadable;

/* tenants.c */
measurement bandwidth_limit, bandwidth_of_one, bandwidth_of_two;
measurement flooded_round_trip, control_call, flooded_control_call;
obstacle unless_root;
