/* SPDX-License-Identifier: MIT */
/* A thread domain for each thread: it posts and polls without a lock, on a ring of its own. */
#include <pthread.h>

#include "example.h"

#define THREADS 2
#define MESSAGES 100

static void *run(void *argument)
{
	const struct example *example = argument;
	struct vb_pd *domain;
	struct loop loop;
	struct vb_td *td;
	struct vb_mr *mr;
	void *data;

	/* A CQ or QP is in a thread domain by way of a parent domain. */
	must(vb_alloc_td(example->context, &td));
	must(vb_alloc_parent_domain(example->pd, &VB_PARENT_DOMAIN_ATTR(.td = td), &domain));
	loop = loop_open(example->context, domain);

	must(vb_alloc_buffer(example->session, 128, 0, &data));
	must(vb_reg_mr(domain, data, 128, IBV_ACCESS_LOCAL_WRITE, &mr));
	for (int i = 1; i <= MESSAGES; i++)
		loop_send(loop, mr, memset(data, i, 64), (char *)data + 64, 64);
	printf("%d messages in a thread domain (%s)\n", MESSAGES,
	       vb_support_str(vb_td_support(td)));

	/* Objects first, then the parent domain, then the thread domain. Otherwise -EBUSY. */
	must(vb_destroy_qp(loop.qp));
	must(vb_destroy_cq(loop.cq));
	must(vb_dereg_mr(mr));
	must(vb_dealloc_pd(domain));
	must(vb_dealloc_td(td));
	return NULL;
}

int main(int argc, char **argv)
{
	struct example example = example_open(argc, argv);
	pthread_t threads[THREADS];

	for (int i = 0; i < THREADS; i++)
		if (pthread_create(&threads[i], NULL, run, &example) != 0)
			errx(EXIT_FAILURE, "cannot start a thread");
	for (int i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);

	vb_disconnect(example.session);
	return EXIT_SUCCESS;
}
