/* SPDX-License-Identifier: MIT */
/* The linker puts this verb in place of the soft device's. */
#include <errno.h>
#include <infiniband/verbs.h>

#include "base/macro.h"

int refuse_srq_recv(struct ibv_srq *srq, struct ibv_recv_wr *wr,
		    struct ibv_recv_wr **bad_wr) __asm__("__wrap_soft_post_srq_recv");

int refuse_srq_recv(_unused_ struct ibv_srq *srq, struct ibv_recv_wr *wr,
		    struct ibv_recv_wr **bad_wr)
{
	*bad_wr = wr;
	return EIO;
}
