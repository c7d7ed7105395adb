/* SPDX-License-Identifier: MIT */
/* An implicit MR: one local key for the stack, the heap and whatever is mapped later. */
#include "example.h"

int main(int argc, char **argv)
{
	const struct example example = example_open(argc, argv);
	const struct loop loop = loop_open(example.context, example.pd);
	const char message[] = "from the stack to the heap";
	char stack[sizeof(message)], *heap;
	struct vb_mr *mr;

	must(vb_reg_mr(example.pd, NULL, SIZE_MAX, IBV_ACCESS_ON_DEMAND | IBV_ACCESS_LOCAL_WRITE,
		       &mr));
	heap = calloc(1, sizeof(message));
	if (!heap)
		err(EXIT_FAILURE, "calloc");

	/* In an implicit MR, an offset is an address. */
	must(vb_mr_write(mr, (uintptr_t)stack, message, sizeof(message)));

	/* Memory from vb_alloc_buffer() is used in place. This is not, so the library copies it. */
	loop_send(loop, mr, stack, heap, sizeof(stack));

	must(vb_mr_read(mr, (uintptr_t)heap, stack, sizeof(stack)));
	printf("\"%s\" through an implicit MR (%s)\n", stack, vb_support_str(vb_mr_support(mr)));

	/* A bad address is an error, and not a crash. */
	if (vb_mr_read(mr, 0, stack, 1) == -EFAULT)
		printf("refused: %s\n", vb_last_error());

	free(heap);
	vb_disconnect(example.session);
	return EXIT_SUCCESS;
}
