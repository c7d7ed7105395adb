/* SPDX-License-Identifier: MIT */
/* The linker puts these functions in the place of the soft device's own. */
#include <errno.h>
#include <infiniband/verbs.h>
#include <stdbool.h>

#include "base/cleanup.h"
#include "base/macro.h"
#include "daemon/device/soft/engine.h"
#include "daemon/device/soft/qp.h"
#include "tests/system/commands/firmware.h"

#define NAP_USEC 200

void wait_for_firmware(struct ibv_context *context) __asm__("__wrap_soft_command_wait");
int modify_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr,
	      int mask) __asm__("__wrap_soft_modify_qp");
int real_modify_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr,
		   int mask) __asm__("__real_soft_modify_qp");

static struct firmware *firmware;

/* Before the worker confines itself. */
__attribute__((constructor)) static void find_firmware(void)
{
	const char *path = getenv(FIRMWARE_VARIABLE);
	_cleanup_(closep) int fd = path ? open(path, O_RDWR | O_CLOEXEC) : -1;

	if (fd < 0)
		errx(EXIT_FAILURE, "cannot open the page that " FIRMWARE_VARIABLE " should name");
	firmware = firmware_map(fd);
}

static bool take_ticket(void)
{
	uint32_t tickets = firmware->tickets;

	while (tickets > 0)
		if (atomic_compare_exchange_weak(&firmware->tickets, &tickets, tickets - 1))
			return true;
	return false;
}

static void stall(void)
{
	const uint32_t releases = firmware->releases;

	firmware->stalled++;
	while (firmware->releases == releases)
		usleep(NAP_USEC);
}

void wait_for_firmware(_unused_ struct ibv_context *context)
{
	const int error = errno;

	if (take_ticket())
		stall();
	if (firmware->command_usec > 0)
		usleep(firmware->command_usec / 2);
	errno = error;
}

int modify_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int mask)
{
	if (firmware->has_event_for_each_change) {
		SOFT_LOCKED;

		soft_event_raise(soft_qp_event(soft_qp(qp), IBV_EVENT_COMM_EST));
	}
	return real_modify_qp(qp, attr, mask);
}
