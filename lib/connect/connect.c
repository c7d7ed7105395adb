/* SPDX-License-Identifier: MIT */
/* The start and the end of a session. */
#include "lib/connect/outlet.h"
#include "lib/core/socket.h"
#include "lib/memory/backing.h"

int vb_connect(const char *socket, struct vb_session **session)
{
	return session_open(socket_connect(socket_path(socket)), session);
}

void vb_disconnect(struct vb_session *session)
{
	if (!session)
		return;

	/* Its mappings are gone, and a thread that the child lacks may have been changing it. */
	if (session_is_inherited(session)) {
		closep(&session->fd);
		return;
	}

	session_hang_up(session);
	outlets_release(session);
	object_release_all(&session->cm_channels);
	object_release_all(&session->contexts);
	backings_release(session);
	session_free(session);
}
