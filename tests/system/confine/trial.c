/* SPDX-License-Identifier: MIT */
#include "tests/system/confine/trial.h"

#include <errno.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "base/landlock.h"
#include "daemon/worker/confine/confine.h"
#include "tests/harness/tap.h"

/* No errno is this large. */
#define NOT_CONFINED 255

int try_in_child(attempt_fn *attempt, const Vb__Link__Policy *policy)
{
	const pid_t child = fork();
	const char *step;
	int status;

	if (child == 0) {
		setrlimit(RLIMIT_CORE, &(struct rlimit){});
		if (policy && confine(policy, &step) < 0)
			_exit(NOT_CONFINED);
		_exit(attempt() < 0 ? errno : 0);
	}

	ck_assert_int_gt(child, 0);
	ck_assert_int_eq(waitpid(child, &status, 0), child);
	if (WIFSIGNALED(status))
		return -WTERMSIG(status);
	ck_assert_int_ne(WEXITSTATUS(status), NOT_CONFINED);
	return WEXITSTATUS(status);
}

int try_unconfined(attempt_fn *attempt)
{
	return try_in_child(attempt, NULL);
}

const Vb__Link__Policy *policy_showing(const char *device)
{
	static Vb__Link__DeviceView only = VB__LINK__DEVICE_VIEW__INIT, *devices[] = { &only };
	static Vb__Link__Policy policy = VB__LINK__POLICY__INIT;
	static Vb__Link__View view = VB__LINK__VIEW__INIT;

	only.name = (char *)device;
	view.devices = devices;
	view.n_devices = device ? 1 : 0;
	policy.view = &view;
	return &policy;
}

int try_confined(attempt_fn *attempt, const char *device)
{
	return try_in_child(attempt, policy_showing(device));
}

void need_landlock(int abi)
{
	if (landlock_abi() < abi)
		tap_skip("this needs version %d of Landlock, and the kernel has %d", abi,
			 landlock_abi());
}
