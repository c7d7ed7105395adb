/* SPDX-License-Identifier: MIT */
#include "tests/connectx/firmware.h"

#include <errno.h>

#define QUERY_HCA_CAP 0x100
#define CURRENT_GENERAL_CAPS 1
#define QUERY_QP 0x50b

/* Places in the answers, in bits from the most significant of the first byte. */
#define CAP_QP_DATA_IN_ORDER 0xe2
#define QPC_DATA_IN_ORDER 0x11a

static int set_bit(uint8_t *out, size_t out_length, size_t bit)
{
	if (bit / 8 >= out_length)
		return -EINVAL;
	out[bit / 8] |= 0x80 >> bit % 8;
	return 0;
}

int firmware_execute(const uint8_t *in, uint8_t *out, size_t out_length)
{
	const int opcode = in[0] << 8 | in[1], modifier = in[6] << 8 | in[7];

	if (opcode == QUERY_HCA_CAP && modifier == CURRENT_GENERAL_CAPS)
		return set_bit(out, out_length, CAP_QP_DATA_IN_ORDER);
	return opcode == QUERY_QP ? set_bit(out, out_length, QPC_DATA_IN_ORDER) : -EINVAL;
}
