/* SPDX-License-Identifier: MIT */
/* A plugin for doors.sh that links librdmacm, and resolves a route through it. */
#include <err.h>
#include <rdma/rdma_cma.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int run(const char *device, int gid_index, char **way);

int run(const char *device, int gid_index, char **way)
{
	struct sockaddr_in to = { AF_INET, htobe16(7471), { htobe32(INADDR_LOOPBACK) } };
	struct ibv_qp_init_attr attr = { .cap = { 1, 1, 1, 1 }, .qp_type = IBV_QPT_RC };
	struct rdma_cm_id *id;

	(void)gid_index, (void)way;
	if (rdma_create_id(NULL, &id, NULL, RDMA_PS_TCP) ||
	    rdma_resolve_addr(id, NULL, (struct sockaddr *)&to, 60000) ||
	    rdma_resolve_route(id, 60000) || rdma_create_qp(id, NULL, &attr))
		err(EXIT_FAILURE, "librdmacm fails");
	if (strcmp(id->verbs->device->name, device) != 0)
		errx(EXIT_FAILURE, "the device is %s", id->verbs->device->name);
	rdma_destroy_ep(id);
	return puts("success") < 0;
}
