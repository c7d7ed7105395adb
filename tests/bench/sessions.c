/* SPDX-License-Identifier: MIT */
/* What many sessions cost, when each has made one write and then does nothing. */
#include <sys/resource.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "tests/bench/daemons.h"
#include "tests/bench/measurements.h"
#include "tests/bench/process.h"
#include "tests/bench/writer.h"
#include "tests/harness/scratch.h"

/*
 * So many short measurements are 8 s by default, which has one of the supervisor's checks for stuck
 * workers in it. The sessions get as long to settle, since a worker that has worked is asked once.
 */
#define DURATIONS 80

struct sessions {
	struct test_daemon *daemon;
	struct writer *writers;
	unsigned int count;
};

/* Opening the sessions takes long, so one survey serves every side of both rows. */
struct survey {
	bool done;
	double daemon_bytes, client_bytes; /* For each session. */
	struct series worker_bytes; /* Each with its share of the supervisor's. */
	double worker_wakeups, supervisor_wakeups, worker_cpu, supervisor_cpu; /* While watched. */
};

static void raise_descriptor_limit(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit) < 0 ||
	    setrlimit(RLIMIT_NOFILE, &(struct rlimit){ limit.rlim_max, limit.rlim_max }) < 0)
		err(EXIT_FAILURE, "cannot raise the limit on descriptors");
}

static struct sessions sessions_open(const struct bench *bench)
{
	_cleanup_(freep) char *quotas =
		format_string("max_sessions = %u\nmax_contexts = %u\nmax_threads = %u", bench->size,
			      bench->size, bench->size);
	struct sessions sessions = { daemon_start(bench, quotas),
				     calloc(bench->size, sizeof(struct writer)), bench->size };
	struct bench own = *bench;

	if (!sessions.writers)
		err(EXIT_FAILURE, "cannot keep %u sessions", sessions.count);
	raise_descriptor_limit();
	own.daemon = sessions.daemon;
	for (unsigned int i = 0; i < sessions.count; i++)
		sessions.writers[i] = writer_open(&own, false, WRITER_SMALL);
	return sessions;
}

static void sessions_close(struct sessions *sessions)
{
	for (unsigned int i = 0; i < sessions->count; i++)
		writer_close(&sessions->writers[i]);
	free(sessions->writers);
	daemon_stop(sessions->daemon);
}

static double wakeups_of(pid_t worker, _unused_ void *context)
{
	return process_wakeups(worker);
}

static double cpu_of(pid_t worker, _unused_ void *context)
{
	return process_tree_cpu(worker);
}

static double sample_pss(pid_t worker, void *samples)
{
	const double bytes = process_pss(worker);

	series_add(samples, bytes);
	return bytes;
}

/* Adds the counts so far, or subtracts them. */
static void add_activity(struct survey *survey, pid_t supervisor, double sign)
{
	const double worker_cpu = process_sum_children(supervisor, cpu_of, NULL);

	survey->worker_cpu += sign * worker_cpu;
	survey->supervisor_cpu += sign * (process_tree_cpu(supervisor) - worker_cpu);
	survey->worker_wakeups += sign * process_sum_children(supervisor, wakeups_of, NULL);
	survey->supervisor_wakeups += sign * process_wakeups(supervisor);
}

static void take_survey(const struct bench *bench, struct survey *survey)
{
	const uint64_t watch = DURATIONS * bench->duration;
	const double client_before = process_pss(getpid());
	_cleanup_(sessions_close) struct sessions sessions = sessions_open(bench);
	const pid_t supervisor = sessions.daemon->pid;
	double share;

	sleep_for(watch);
	add_activity(survey, supervisor, -1);
	sleep_for(watch);
	add_activity(survey, supervisor, 1);

	share = process_pss(supervisor) / sessions.count;
	survey->daemon_bytes =
		share + process_sum_children(supervisor, sample_pss, &survey->worker_bytes) /
				sessions.count;
	for (size_t i = 0; i < survey->worker_bytes.count; i++)
		survey->worker_bytes.values[i] += share;
	survey->client_bytes = (process_pss(getpid()) - client_before) / sessions.count;
	survey->done = true;
}

static const struct survey *get_survey(const struct bench *bench)
{
	static struct survey survey;

	if (!survey.done)
		take_survey(bench, &survey);
	return &survey;
}

double daemon_memory(const struct bench *bench)
{
	const struct survey *survey = get_survey(bench);

	for (size_t i = 0; i < survey->worker_bytes.count; i++)
		series_add(&bench->tally->samples, survey->worker_bytes.values[i]);
	return survey->daemon_bytes;
}

double client_memory(const struct bench *bench)
{
	return get_survey(bench)->client_bytes;
}

/* The operation that the CPU is charged to is a second of rest. */
static double per_second(const struct bench *bench, double wakeups, double cpu)
{
	const double seconds = (double)(DURATIONS * bench->duration) / NSEC_PER_SEC;

	tally_charge(bench->tally, cpu, seconds);
	return wakeups / seconds;
}

double worker_wakeups(const struct bench *bench)
{
	const struct survey *survey = get_survey(bench);

	return per_second(bench, survey->worker_wakeups, survey->worker_cpu);
}

double supervisor_wakeups(const struct bench *bench)
{
	const struct survey *survey = get_survey(bench);

	return per_second(bench, survey->supervisor_wakeups, survey->supervisor_cpu);
}

const char *unless_surveyable(_unused_ const struct bench *bench)
{
	return geteuid() == 0 ? NULL : "the daemon is not dumpable, so only root can read its PSS";
}
