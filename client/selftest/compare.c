/* SPDX-License-Identifier: MIT */
#include "client/selftest/compare.h"

#include <stdio.h>
#include <string.h>
#include <sys/wait.h>

#include "client/core/locate.h"
#include "client/selftest/job.h"
#include "client/selftest/report.h"
#include "client/selftest/task.h"

#define MAX_LINES 32

struct line {
	char kind[16], name[32], value[256];
};

struct job {
	struct line lines[MAX_LINES];
	size_t count;
};

static void read_lines(const char *path, struct job *job)
{
	FILE *file = fopen(path, "re");

	job->count = 0;
	if (!file)
		return;
	for (struct line *line = job->lines; job->count < MAX_LINES; line++, job->count++)
		if (fscanf(file, "%15[^\t]\t%31[^\t]\t%255[^\n]\n", line->kind, line->name,
			   line->value) != 3)
			break;
	fclose(file);
	unlink(path);
}

/* With no `socket`, it uses the device directly. Returns NULL if the installation lacks a part. */
static struct task *start_job(const char *socket, const char *device, const char *results)
{
	_cleanup_(freep) char *preload = NULL, *daemon = NULL;
	char program[PATH_MAX], drop_in[PATH_MAX];

	if (locate_selftest_job(program) != EXIT_SUCCESS || locate_drop_in(drop_in) != EXIT_SUCCESS)
		return NULL;
	if (socket) {
		need(asprintf(&preload, "LD_PRELOAD=%s:%s", getenv("LD_PRELOAD") ?: "", drop_in) >=
		     0);
		need(asprintf(&daemon, "VERBSD_SOCKET=%s", socket) >= 0);
	}
	return task_start((const char *[]){ program, device, results, NULL },
			  (const char *[]){ preload, daemon, NULL });
}

/* If the job does not succeed, this reports the check and returns false. */
static bool run_job(const char *check, const char *socket, const char *device, struct job *job)
{
	const char *way = socket ? "through verbsd" : "with no verbsd in between";
	char results[PATH_MAX], reason[TEXT_MAX_BYTES];
	_cleanup_(freep) char *words = NULL;
	const struct task *task;
	enum task_end end;

	job->count = 0;
	snprintf(results, sizeof(results), "%s/%s-%d", tasks_directory(), check, socket != NULL);
	tell_divert(reason, sizeof(reason));
	task = start_job(socket, device, results);
	tell_divert(NULL, 0);
	if (!task) {
		results_add_check(check, OUTCOME_FAILED, "%s", reason);
		return false;
	}

	end = task_finish(task);
	read_lines(results, job);
	words = task_last_words(task);
	if (end == TASK_OUT_OF_TIME)
		results_add_check(check, OUTCOME_SKIPPED, "there was no time for it");
	else if (end == TASK_STUCK)
		results_add_check(check, OUTCOME_FAILED, "%s, the job did not end within %d s. %s",
				  way, TASK_PATIENCE_SECONDS, words);
	else if (task->wait_status == W_EXITCODE(JOB_EXIT_FORBIDDEN, 0) &&
		 strcmp(check, "service") == 0)
		results_add_check(check, OUTCOME_SKIPPED, "your tenant may not run the job: %s",
				  words);
	else if (task->wait_status != 0)
		results_add_check(check, OUTCOME_FAILED, "%s: %s", way, words);
	return end == TASK_ENDED && task->wait_status == 0;
}

void check_service(const char *socket, const struct survey *survey)
{
	struct job job;

	if (run_job("service", socket, survey->device, &job))
		results_add_check("service", OUTCOME_PASSED,
				  "the running daemon moved a job's data intact");
}

static const char *value_like(const struct job *job, const struct line *wanted)
{
	for (const struct line *line = job->lines; line < job->lines + job->count; line++)
		if (strcmp(line->kind, wanted->kind) == 0 && strcmp(line->name, wanted->name) == 0)
			return line->value;
	return "missing";
}

static void compare(const struct job *direct, const struct job *through)
{
	unsigned int answers = 0;

	for (const struct line *line = direct->lines; line < direct->lines + direct->count;
	     line++) {
		const char *other = value_like(through, line);

		if (strcmp(line->kind, JOB_SPEED) == 0)
			results_add_speed(line->name, strtoull(line->value, NULL, 10),
					  strtoull(other, NULL, 10));
		if (strcmp(line->kind, JOB_ANSWER) != 0)
			continue;
		if (strcmp(line->value, other) != 0) {
			results_add_check(
				"comparison", OUTCOME_FAILED,
				"the answer for \"%s\" is %s directly, and %s through verbsd",
				line->name, line->value, other);
			return;
		}
		answers++;
	}
	results_add_check("comparison", OUTCOME_PASSED,
			  "the data is intact, and %u answers are the same with and without verbsd",
			  answers);
}

void check_comparison(const char *socket, const struct survey *survey)
{
	struct job direct, through;
	bool works;

	if (survey->is_soft) {
		if (run_job("comparison", socket, survey->device, &through))
			results_add_check("comparison", OUTCOME_SKIPPED,
					  "the job works through verbsd, and a soft device has no "
					  "direct use to compare it with");
		return;
	}

	/* First, since a failure here is the host's and not verbsd's. */
	works = run_job("comparison", NULL, survey->device, &direct);
	for (const struct line *line = direct.lines; line < direct.lines + direct.count; line++)
		if (strcmp(line->kind, JOB_LIBRARY) == 0)
			results_add_fact(line->name, line->value);
	if (works && run_job("comparison", socket, survey->device, &through))
		compare(&direct, &through);
}
