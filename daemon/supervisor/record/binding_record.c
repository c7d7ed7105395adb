/* SPDX-License-Identifier: MIT */
#include "daemon/supervisor/record/binding_record.h"

#include <assert.h>

#include "daemon/supervisor/record/slots.h"

static_assert(offsetof(struct binding_record, address) == 24 &&
		      offsetof(struct binding_record, listens) == 46 &&
		      sizeof(struct binding_record) <= SLOT_BYTES,
	      "the layout outlives this program");

static struct slots slots = { "bindings", sizeof(struct binding_record), -1 };

int binding_record_write(uint32_t slot, const struct binding_record *record)
{
	return slots_write(&slots, slot, record);
}

int binding_records_recall(struct fabric *fabric)
{
	struct binding_record record;
	int r = 0;

	slots_open(&slots);
	for (uint32_t i = 0; r == 0 && slots_read(&slots, i, &record); i++)
		r = fabric_recall(fabric, &record);
	return r;
}

void binding_records_close(void)
{
	slots_close(&slots);
}
