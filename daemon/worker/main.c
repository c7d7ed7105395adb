/* SPDX-License-Identifier: MIT */
/* verbsd-worker: owns the verbs objects of one session. The supervisor starts it. */
#include <malloc.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>

#include "base/cleanup.h"
#include "daemon/device/quirks.h"
#include "daemon/device/soft/soft.h"
#include "daemon/worker/confine/confine.h"
#include "daemon/worker/confine/hole_guard.h"
#include "daemon/worker/confine/late_devices.h"
#include "daemon/worker/core/end.h"
#include "daemon/worker/core/link.h"
#include "daemon/worker/core/receipt.h"
#include "daemon/worker/held/document.h"
#include "daemon/worker/loop.h"
#include "daemon/worker/memory/bus_error.h"
#include "daemon/worker/policy/cm_quota.h"
#include "daemon/worker/verbs/catalog.h"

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
	struct session_page *page;
	int fabric;

	/* Every worker has the same user, and none may look into another. */
	if (prctl(PR_SET_DUMPABLE, 0) < 0 || signal(SIGPIPE, SIG_IGN) == SIG_ERR ||
	    signal(SIGXFSZ, SIG_IGN) == SIG_ERR || bus_errors_catch() < 0 || quirks_prepare() < 0)
		return EXIT_FAILURE;

	/* Each further arena would take 64 MiB of an address space that the supervisor bounds. */
	(void)mallopt(M_ARENA_MAX, 1);

	hole_guard_open();

	start = link_start(&frame);
	list_init(&session.pollers);
	list_init(&session.freed_buffers.to_examine);
	list_init(&session.freed_buffers.reached);

	session.client = link_take_descriptor(&frame, VB__LINK__DESCRIPTOR__CONNECTION);
	if (start->held)
		held_init(&session, start->held);
	end_set_client(session.client, start->held != NULL);
	fabric = link_take_descriptor(&frame, VB__LINK__DESCRIPTOR__FABRIC);
	if (fabric >= 0)
		soft_join(fabric);
	page = link_map_page(&frame, VB__LINK__DESCRIPTOR__TRAFFIC);
	session.traffic = &page->traffic;
	receipts_start(&page->surplus);
	cm_quota_start(&page->cm);
	policy_start(&session.policy, &frame);
	soft_set_fabric_outdated(policy_is_outdated(&session.policy));
	for (size_t i = 0; i < frame.n_fds; i++)
		closep(&frame.fds[i]);
	if (!confine_allows_devices(start->policy))
		catalog_refuse_real_devices();
	confine_or_give_up(start->policy);
	late_devices_set_opener(link_open);
	loop_run(&session);
	return EXIT_FAILURE;
}
