/* SPDX-License-Identifier: MIT */
/* Telling the witness of "verbsctl run", if there is one. */
#include "proto/witness.h"

#include <stdatomic.h>
#include <verbsd/private.h>

#include "base/lock.h"
#include "lib/core/descriptor.h"

/* It is read once, since a program may clear its environment. */
static struct witness_address address;

static void read_address(void)
{
	address = witness_address(secure_getenv(WITNESS_VARIABLE));
}

static void tell(enum witness_news news)
{
	SHIELD();
	_cleanup_(closep) int fd = NEW_FD(witness_socket());

	if (fd >= 0)
		witness_send(fd, &address, news);
}

static bool is_worth_telling(enum witness_news news)
{
	static _Atomic enum witness_news last;

	if (address.size == 0 || last == WITNESS_SERVED)
		return false;
	if (news == WITNESS_EXITS)
		return getpid() == address.first_process;
	return atomic_exchange(&last, news) != news;
}

void vbi_tell_witness(int news)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	const int error = errno;

	pthread_once(&once, read_address);
	if (is_worth_telling((enum witness_news)news))
		tell((enum witness_news)news);
	errno = error;
}
