/* SPDX-License-Identifier: MIT */
/*
 * The processes of a selftest. Only they talk to a daemon or a device, so the process that keeps
 * the time and prints the report can never be stuck there. Times are those of clock_now().
 */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct task {
	pid_t pid;
	bool has_ended;
	int wait_status;
	/* What it prints, on either stream. */
	char output[PATH_MAX];
	struct task *next;
};

/* Makes the directory for their files, which is their TMPDIR. Returns an exit status. */
int tasks_begin(uint64_t deadline);
/* Kills them and all that they have started, and removes the directory. */
void tasks_end(void);
const char *tasks_directory(void);

/* The deadline has not passed, and no signal has asked for an end. */
bool tasks_have_time(void);
bool tasks_were_interrupted(void);
/* Returns when some process has ended, at `until`, or when there is no more time. */
void tasks_wait(uint64_t until);

/* Forks, and returns NULL in the child. The task lasts until tasks_end(). */
struct task *task_fork(void);
/* `variables` are NAME=VALUE. Both arrays end with NULL. */
struct task *task_start(const char *const *arguments, const char *const *variables);
void task_kill(const struct task *task);

/* How long one small step may take before it counts as stuck. */
#define TASK_PATIENCE_SECONDS 30

enum task_end {
	TASK_ENDED,
	TASK_STUCK,
	TASK_OUT_OF_TIME
};

/* Waits for a small step, and kills it if it does not end. */
enum task_end task_finish(const struct task *task);

/* What it has printed so far, for free(). */
char *task_read(const struct task *task);
/* The end of that on one line, and the signal that killed it, if one did. For free(). */
char *task_last_words(const struct task *task);
