/* SPDX-License-Identifier: MIT */
#include "daemon/worker/loan.h"

#include <linux/sockios.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include "base/cleanup.h"
#include "daemon/worker/refusal.h"

static bool has_unread_replies(int connection)
{
	int bytes;

	/* It counts the kernel's overhead too, and is 1 for a moment while the last is being freed.
	 */
	return ioctl(connection, SIOCOUTQ, &bytes) < 0 || bytes > 1;
}

void loan_review(struct loan *loan, int client)
{
	if (!loan->is_open || has_unread_replies(loan->debtor >= 0 ? loan->debtor : client))
		return;
	loan->is_open = false;
	closep(&loan->debtor);
}

int loan_begin(struct loan *loan, int client)
{
	loan_review(loan, client);
	if (loan->debtor >= 0)
		return refuse(
			EBUSY,
			"an earlier client has not read the held buffer that it asked for, and its socket is still open; end that program, and its children");
	if (loan->is_open)
		return refuse(
			EBUSY,
			"the reply with the last held buffer is unread; read each reply before the next request");
	loan->is_open = true;
	return 0;
}

void loan_part(struct loan *loan, int client)
{
	loan_review(loan, client);
	if (loan->is_open && loan->debtor < 0) {
		(void)shutdown(client, SHUT_RDWR);
		loan->debtor = client;
	} else {
		close(client);
	}
}
