/* SPDX-License-Identifier: MIT */
#include "tests/connectx/doorbell.h"

#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/macro.h"
#include "tests/connectx/fabric.h"

static void *_Atomic page = MAP_FAILED;
static size_t page_size;
static atomic_bool is_open;
static struct sigaction earlier;

static void on_fault(int signal, siginfo_t *info, _unused_ void *registers)
{
	const int saved = errno;

	if (range_within((uintptr_t)info->si_addr, 1, (uintptr_t)page, page_size)) {
		mprotect(page, page_size, PROT_READ | PROT_WRITE);
		is_open = true;
		fabric_wake_self();
	} else {
		/* A real fault. It happens again, and goes where it would have gone. */
		sigaction(signal, &earlier, NULL);
	}
	errno = saved;
}

int doorbell_start(void)
{
	const struct sigaction action = { .sa_sigaction = on_fault, .sa_flags = SA_SIGINFO };

	if (page != MAP_FAILED)
		return 0;
	page_size = (size_t)getpagesize();
	page = mmap(NULL, page_size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	return page == MAP_FAILED || sigaction(SIGSEGV, &action, &earlier) < 0 ? -errno : 0;
}

void *doorbell_page(void)
{
	return page;
}

bool doorbell_is_open(void)
{
	return is_open;
}

/* In this order, a handler that runs meanwhile never leaves the page writable and `is_open` false.
 */
void doorbell_shut(void)
{
	is_open = false;
	mprotect(page, page_size, PROT_READ);
}
