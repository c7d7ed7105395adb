/* SPDX-License-Identifier: MIT */
/* Child processes, and what the kernel says that they use. */
#pragma once

#include <stddef.h>
#include <sys/types.h>

/* As fork(), but a failure ends the program, and the child does not outlive it. */
pid_t process_fork(void);
/* Ends the program unless the child exits with 0. */
void process_join(pid_t child, const char *name);
/* Zeroed memory that children will share, for munmap(). */
void *process_share(size_t size);

typedef double process_figure(pid_t process, void *context);

/* Adds up a figure of each child of a process. */
double process_sum_children(pid_t parent, process_figure *figure, void *context);

/* Nanoseconds of CPU so far, in a process and all of its descendants, living or reaped. */
double process_tree_cpu(pid_t process);
/* The same for the benchmark, and so for every client and daemon, less the cost of asking. */
double process_all_cpu(void);

/* How many times its threads have gone to sleep, as each does after it has been woken. */
double process_wakeups(pid_t process);
/* Its proportional set size, in bytes. */
double process_pss(pid_t process);
