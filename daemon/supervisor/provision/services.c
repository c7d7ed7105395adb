/* SPDX-License-Identifier: MIT */
/* Connections to a provision's sockets. */
#include "daemon/supervisor/provision/services.h"

#include "daemon/supervisor/provision/provision.h"
#include "daemon/supervisor/session/admission.h"
#include "daemon/supervisor/session/attachment.h"

static int admit(void *data, int connection, struct identity *peer, struct reason *reason)
{
	const struct provision *provision = data;

	return admission_enqueue(provision->supervisor, provision->tenant, connection, peer,
				 reason);
}

static int attach(void *data, int connection, struct identity *peer, struct reason *reason)
{
	struct provision *provision = data;
	struct holder *holder = &provision->holder;
	struct refusal refusal;
	const int r =
		admission_check(provision->supervisor, provision->tenant, connection, peer, reason);

	if (r < 0)
		return r;
	provision_note_change(provision);
	if (!holder->session && holder_start(holder, &provision->document->held) < 0)
		return admission_refuse(provision->tenant, peer, &holder->failure, reason);
	if (session_attach(holder->session, connection, peer, &refusal) < 0)
		return admission_refuse(provision->tenant, peer, &refusal, reason);
	return 0;
}

const struct service provision_services[PROVISION_SOCKETS] = {
	{ "socket", 0666, admit, session_send_farewell, .stays = true },
	{ "held", 0666, attach, session_send_farewell, .stays = true },
};
