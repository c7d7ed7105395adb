/* SPDX-License-Identifier: MIT */
/* A parent domain whose callbacks supply the memory of its QPs and leave the rest to verbsd. */
#include "example.h"

struct tally {
	unsigned int blocks;
	size_t bytes;
};

static void *queue_alloc(struct vb_pd *domain, void *pd_context, size_t size, size_t alignment,
			 uint64_t resource_type)
{
	struct tally *tally = pd_context;
	void *block;

	(void)domain;
	if (resource_type == VB_RESOURCE_CQ)
		return IBV_ALLOCATOR_USE_DEFAULT; /* NOLINT(performance-no-int-to-ptr) */

	/* NULL fails the creation with -ENOMEM. */
	block = aligned_alloc(alignment, size);
	if (block) {
		tally->blocks++;
		tally->bytes += size;
	}
	return block;
}

static void queue_free(struct vb_pd *domain, void *pd_context, void *block, uint64_t resource_type)
{
	struct tally *tally = pd_context;

	(void)domain;
	(void)resource_type;
	tally->blocks--;
	free(block);
}

int main(int argc, char **argv)
{
	const struct example example = example_open(argc, argv);
	struct tally tally = { 0 };
	const struct vb_parent_domain_attr attr =
		VB_PARENT_DOMAIN_ATTR(.alloc = queue_alloc, .free = queue_free,
				      .pd_context = &tally);
	struct vb_pd *domain;
	struct loop loop;
	struct vb_mr *mr;
	void *data;

	must(vb_alloc_parent_domain(example.pd, &attr, &domain));
	loop = loop_open(example.context, domain);
	printf("the QP took %zu bytes in %u blocks\n", tally.bytes, tally.blocks);

	/* A parent domain shares the keys of its PD. */
	must(vb_alloc_buffer(example.session, 128, 0, &data));
	must(vb_reg_mr(example.pd, data, 128, IBV_ACCESS_LOCAL_WRITE, &mr));
	loop_send(loop, mr, memset(data, 1, 64), (char *)data + 64, 64);

	must(vb_destroy_qp(loop.qp));
	printf("%u blocks are left after destroying it\n", tally.blocks);

	vb_disconnect(example.session);
	return EXIT_SUCCESS;
}
