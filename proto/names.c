/* SPDX-License-Identifier: MIT */
#include "proto/names.h"

#include <assert.h>

#include "base/macro.h"

/* tests/unit/names.c fails if one of client.proto's kinds has no row. */
static const struct {
	const char *key, *name;
} kinds[] = {
	[VB__KIND__KIND_CONTEXT] = { "context", "context" },
	[VB__KIND__KIND_TD] = { "td", "thread domain" },
	[VB__KIND__KIND_PD] = { "pd", "PD" },
	[VB__KIND__KIND_BUFFER] = { "buffer", "buffer" },
	[VB__KIND__KIND_MR] = { "mr", "MR" },
	[VB__KIND__KIND_CHANNEL] = { "channel", "completion channel" },
	[VB__KIND__KIND_CQ] = { "cq", "CQ" },
	[VB__KIND__KIND_SRQ] = { "srq", "SRQ" },
	[VB__KIND__KIND_QP] = { "qp", "QP" },
	[VB__KIND__KIND_AH] = { "ah", "address handle" },
	[VB__KIND__KIND_MW] = { "mw", "memory window" },
	[VB__KIND__KIND_CM_CHANNEL] = { "cm_channel", "event channel" },
	[VB__KIND__KIND_CM_ID] = { "cm_id", "identifier" },
};
static_assert(ARRAY_SIZE(kinds) == LAST_KIND + 1, "LAST_KIND is the last row");

const char *kind_key(Vb__Kind kind)
{
	return (uint32_t)kind < ARRAY_SIZE(kinds) ? kinds[kind].key : NULL;
}

const char *kind_name(Vb__Kind kind)
{
	return kind_key(kind) ? kinds[kind].name : "object of an unknown kind";
}
