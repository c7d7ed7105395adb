/* SPDX-License-Identifier: MIT */
#include "client/selftest/survey.h"

#include <errno.h>
#include <gnu/libc-version.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/utsname.h>

#include "client/selftest/report.h"
#include "client/selftest/scrub.h"
#include "client/selftest/task.h"

static int examine(const char *socket, const char *name, struct survey *survey)
{
	_cleanup_(vb_disconnectp) struct vb_session *session = NULL;
	_cleanup_(vb_free_tenantp) struct vb_tenant *tenant = NULL;
	const struct vb_device *device;
	struct vb_context *context;
	int r;

	r = vb_connect(socket, &session);
	if (r < 0)
		return r;
	survey->was_admitted = true;
	r = vb_query_tenant(session, &tenant);
	if (r < 0)
		return r;
	snprintf(survey->tenant, sizeof(survey->tenant), "%s", tenant->name);

	r = vb_open_device(session, name, &context);
	if (r < 0)
		return r;
	device = vb_context_device(context);
	snprintf(survey->device, sizeof(survey->device), "%s", vb_device_name(device));
	survey->is_soft = vb_device_is_soft(device);
	survey->is_iwarp = vb_device_node_type(device) == IBV_NODE_RNIC;
	survey->has_paging = vb_query_feature(context, VB_FEATURE_ODP) == VB_NATIVE;

	r = vb_query_device(context, &survey->attr, sizeof(survey->attr));
	if (r < 0)
		return r;
	return vb_query_port(context, 1, &survey->first_port, sizeof(survey->first_port));
}

struct survey survey_take(const char *socket, const char *device)
{
	const int flags = MAP_SHARED | MAP_ANONYMOUS;
	/* cppcheck-suppress invalidFunctionArg */
	struct survey *shared = mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE, flags, -1, 0);
	const struct task *task;
	struct survey survey;
	enum task_end end;

	need(shared != MAP_FAILED);
	task = task_fork();
	if (!task) {
		shared->error = examine(socket, device, shared);
		snprintf(shared->reason, sizeof(shared->reason), "%s", vb_last_error());
		_exit(EXIT_SUCCESS);
	}
	end = task_finish(task);
	survey = *shared;
	munmap(shared, sizeof(*shared));

	if (end == TASK_OUT_OF_TIME) {
		survey.error = -ETIME;
		snprintf(survey.reason, sizeof(survey.reason), "there was no time for it");
	} else if (end == TASK_STUCK) {
		survey.error = -ETIMEDOUT;
		snprintf(survey.reason, sizeof(survey.reason), "%s did not answer within %d s",
			 survey.was_admitted ? "the device" : "the daemon", TASK_PATIENCE_SECONDS);
	} else if (task->wait_status != 0) {
		_cleanup_(freep) char *words = task_last_words(task);

		survey.error = -EIO;
		snprintf(survey.reason, sizeof(survey.reason), "%s", words);
	}
	return survey;
}

/* The kernel's module, and the board's model, which on ConnectX is the PSID. */
static void report_from_sysfs(const char *device)
{
	char path[PATH_MAX], board[TEXT_NAME_SIZE] = "";
	_cleanup_(freep) char *driver = NULL;
	FILE *file;

	snprintf(path, sizeof(path), "/sys/class/infiniband/%s/device/driver", device);
	driver = realpath(path, NULL);
	results_add_fact("driver", driver ? basename(driver) : NULL);

	snprintf(path, sizeof(path), "/sys/class/infiniband/%s/board_id", device);
	file = fopen(path, "re");
	if (file) {
		if (!fgets(board, sizeof(board), file))
			*board = '\0';
		fclose(file);
	}
	board[strcspn(board, "\n")] = '\0';
	results_add_fact("board", board);
}

static const char *name_link_layer(const struct survey *survey)
{
	if (survey->is_iwarp)
		return "iWARP";
	return survey->first_port.link_layer == IBV_LINK_LAYER_ETHERNET ? "RoCE" : "InfiniBand";
}

void survey_report(const struct survey *survey)
{
	const struct ibv_device_attr *attr = &survey->attr.orig_attr;
	/* udev can name a device after its GUID. */
	_cleanup_(freep) char *name = scrub(survey->device);
	struct utsname system = {};
	char part[64], load[64];
	double average = 0;

	uname(&system);
	results_add_fact("version", PACKAGE_VERSION);
	results_add_fact("kernel", system.release);
	results_add_fact("machine", system.machine);
	results_add_fact("glibc", gnu_get_libc_version());
	/* A poller that must wait for a CPU makes verbsd look far slower than it is. */
	getloadavg(&average, 1);
	snprintf(load, sizeof(load), "%.1f on %ld CPUs", average, sysconf(_SC_NPROCESSORS_ONLN));
	results_add_fact("load", load);
	if (survey->error < 0)
		return;

	snprintf(part, sizeof(part), "vendor 0x%x, part %u, revision 0x%x", attr->vendor_id,
		 attr->vendor_part_id, attr->hw_ver);
	results_add_fact("device", name);
	results_add_fact("part", part);
	results_add_fact("firmware", attr->fw_ver);
	results_add_fact("link_layer", name_link_layer(survey));
	report_from_sysfs(survey->device);
	/* Direct use finds those of a real device. */
	results_add_fact("provider", survey->is_soft ? "the soft device" : NULL);
	results_add_fact("libibverbs", NULL);
}
