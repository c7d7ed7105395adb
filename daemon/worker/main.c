/* SPDX-License-Identifier: MIT */
/* verbsd-worker: owns the verbs objects of one session. The supervisor starts it. */
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>

#include "base/cleanup.h"
#include "daemon/device/quirks.h"
#include "daemon/device/soft/soft.h"
#include "daemon/worker/confine.h"
#include "daemon/worker/farewell.h"
#include "daemon/worker/link.h"
#include "daemon/worker/policy.h"

static bool has_soft_device(const Vb__Link__Policy *policy)
{
	for (size_t i = 0; i < policy->n_devices; i++)
		if (policy->devices[i]->has_soft)
			return true;
	return false;
}

static void confine_or_give_up(const Vb__Link__Policy *policy)
{
	const char *step;
	const int r = confine(policy, &step);

	if (r < 0)
		give_up("it cannot %s (%s), and never serves unconfined; have the operator see security.md",
			step, strerror(-r));
}

int main(void)
{
	/* Both last as long as the process. */
	static struct session session;
	static struct frame frame;
	const Vb__Link__Start *start;
	int *fd = frame.fds;
	bool has_fabric;

	/* Every worker has the same user, and none may look into another. */
	if (prctl(PR_SET_DUMPABLE, 0) < 0 || signal(SIGPIPE, SIG_IGN) == SIG_ERR ||
	    quirks_prepare() < 0)
		return EXIT_FAILURE;

	start = link_start(&frame);
	list_init(&session.servers);
	list_init(&session.retiring_buffers);

	session.client = take_fd(fd++);
	farewell_init(session.client);
	has_fabric = has_soft_device(start->policy);
	if (frame.n_fds != (has_fabric ? 4 : 3))
		give_up("the supervisor sent %zu descriptors", frame.n_fds);
	if (has_fabric)
		soft_join(take_fd(fd++));
	policy_start(&session, start, fd[0], fd[1]);
	closep(&fd[0]);
	closep(&fd[1]);
	confine_or_give_up(start->policy);
	session_run(&session);
	return EXIT_FAILURE;
}
