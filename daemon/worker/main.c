/* SPDX-License-Identifier: MIT */
/* verbsd-worker: owns the verbs objects of one session. The supervisor starts it. */
#include <signal.h>
#include <sys/prctl.h>

#include "base/cleanup.h"
#include "daemon/device/soft/soft.h"
#include "daemon/worker/farewell.h"
#include "daemon/worker/link.h"
#include "daemon/worker/session.h"

int main(void)
{
	/* Both last as long as the process. */
	static struct session session;
	static struct frame frame;
	const Vb__Link__Start *start;

	/* Every worker has the same user, and none may look into another. */
	if (prctl(PR_SET_DUMPABLE, 0) < 0 || signal(SIGPIPE, SIG_IGN) == SIG_ERR)
		return EXIT_FAILURE;

	start = link_start(&frame);
	session.client = take_fd(&frame.fds[0]);
	farewell_init(session.client);
	if (frame.n_fds > 1)
		soft_join(take_fd(&frame.fds[1]));

	session.policy = start->policy;
	session.limits = amounts_from_list(start->policy->limits, start->policy->n_limits);
	list_init(&session.servers);
	list_init(&session.retiring_buffers);
	session_run(&session);
	return EXIT_FAILURE;
}
