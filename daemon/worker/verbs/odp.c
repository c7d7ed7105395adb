/* SPDX-License-Identifier: MIT */
#include "daemon/worker/verbs/odp.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "daemon/worker/datapath/command.h"
#include "daemon/worker/memory/buffer.h"
#include "daemon/worker/verbs/mr.h"
#include "proto/convert.h"

static const char *const cap_names[] = { "SEND", "RECV", "WRITE", "READ", "ATOMIC", "SRQ_RECV" };

static void append_missing(char *text, size_t size, const char *transport, uint32_t missing)
{
	bool first = true;

	for (size_t bit = 0; bit < ARRAY_SIZE(cap_names); bit++) {
		const size_t used = strlen(text);

		if (!(missing & 1U << bit))
			continue;
		if (first)
			(void)snprintf(text + used, size - used, "%s%s IBV_ODP_SUPPORT_%s",
				       used ? ", " : "", transport, cap_names[bit]);
		else
			(void)snprintf(text + used, size - used, "|%s", cap_names[bit]);
		first = false;
	}
}

int odp_check_required(const struct context *context, const Vb__OdpCaps *required, uint32_t access,
		       bool implicit)
{
	const struct device *device = &context->device;
	const uint32_t all = required ? required->rc | required->uc | required->ud : 0;
	char missing[REASON_MAX_BYTES / 2] = "";

	if (all == 0)
		return 0;
	if (all >> ARRAY_SIZE(cap_names))
		return refuse(
			EINVAL,
			"0x%x has bits that are no ODP capabilities; use IBV_ODP_SUPPORT_SEND to IBV_ODP_SUPPORT_SRQ_RECV",
			all);
	if (!(access & IBV_ACCESS_ON_DEMAND))
		return refuse(
			EINVAL,
			"ODP capabilities are required of a pinned MR; add IBV_ACCESS_ON_DEMAND");

	if (implicit && !(device->odp.general_caps & IBV_ODP_SUPPORT_IMPLICIT))
		(void)snprintf(missing, sizeof(missing), "IBV_ODP_SUPPORT_IMPLICIT");
	append_missing(missing, sizeof(missing), "RC",
		       required->rc & ~device->odp.per_transport_caps.rc_odp_caps);
	append_missing(missing, sizeof(missing), "UC",
		       required->uc & ~device->odp.per_transport_caps.uc_odp_caps);
	append_missing(missing, sizeof(missing), "UD",
		       required->ud & ~device->odp.per_transport_caps.ud_odp_caps);
	if (!missing[0])
		return 0;

	if (device->no_odp)
		return refuse(EOPNOTSUPP,
			      "%s lacks %s: %s; require nothing, and get an emulated MR",
			      context_name(context), missing, device->no_odp);
	return refuse(EOPNOTSUPP, "%s lacks %s; use a pinned MR for that", context_name(context),
		      missing);
}

/*
 * Returns 1 if the device should hear of the range, which then has the device's key and address.
 * `has_iova` is set if the client's address was not that of the pages.
 */
static int check_range(const struct pd *pd, uint32_t advice, struct ibv_sge *range, bool *has_iova)
{
	struct key *key = keys_find(&pd->object.context->keys, range->lkey);
	const struct mr *mr = key ? container_of(key, struct mr, key) : NULL;

	if (!mr || key->root != pd->root)
		return refuse(EINVAL, "0x%x is not the lkey of an MR in this PD", range->lkey);
	if (!(mr->access & IBV_ACCESS_ON_DEMAND))
		return refuse(
			EINVAL,
			"the MR with lkey 0x%x is pinned; advice is for those with IBV_ACCESS_ON_DEMAND",
			range->lkey);
	if (advice == IBV_ADVISE_MR_ADVICE_PREFETCH_WRITE && !key->writable)
		return refuse(
			EPERM,
			"the MR with lkey 0x%x cannot be written; register it with IBV_ACCESS_LOCAL_WRITE",
			range->lkey);
	if (!mr->implicit && !range_within(range->addr, range->length, key->iova, key->length))
		return refuse(EFAULT,
			      "the %u bytes at 0x%" PRIx64
			      " do not lie within the MR with lkey 0x%x",
			      range->length, range->addr, range->lkey);

	*has_iova = key->shift != 0;
	range->lkey = key->device_lkey;
	range->addr += key->shift;
	/* Outside buffers, an address means the worker's own memory. */
	return mr->object.support == VB__SUPPORT__NATIVE && range->length > 0 &&
	       buffers_cover(pd->object.session, range->addr, range->length);
}

static int check_advice(const Vb__AdviseMr *request)
{
	if (request->advice > IBV_ADVISE_MR_ADVICE_PREFETCH_NO_FAULT)
		return refuse(EINVAL, "%u is no advice; use an IBV_ADVISE_MR_ADVICE_* value",
			      request->advice);
	if (request->flags & ~(uint32_t)IBV_ADVISE_MR_FLAG_FLUSH)
		return refuse(EINVAL,
			      "the flags are 0x%x; the only one is IBV_ADVISE_MR_FLAG_FLUSH",
			      request->flags);
	if (request->n_ranges == 0 || request->n_ranges > MAX_ADVISE_RANGES)
		return refuse(EINVAL, "advice takes 1 to %d ranges, not %zu", MAX_ADVISE_RANGES,
			      request->n_ranges);
	return 0;
}

static void answer_pinned(struct call *call, uint32_t index)
{
	if (call->reply.body_case != VB__REPLY__BODY_ADVICE)
		ANSWER(call, ADVICE, advice, advice)->pinned =
			call_alloc(call, MAX_ADVISE_RANGES * sizeof(uint32_t));
	call->reply.advice->pinned[call->reply.advice->n_pinned++] = index;
}

int on_advise_mr(struct session *session, struct call *call)
{
	const Vb__AdviseMr *request = call->request->advise_mr;
	struct ibv_sge ranges[MAX_ADVISE_RANGES];
	uint32_t count = 0;
	struct pd *pd;
	int r;

	r = object_get(session, request->pd, VB__KIND__KIND_PD, &pd);
	if (r >= 0)
		r = check_advice(request);
	for (uint32_t i = 0; r >= 0 && i < request->n_ranges; i++) {
		bool has_iova = false;

		sge_from_wire(&ranges[count], request->ranges[i]);
		r = check_range(pd, request->advice, &ranges[count], &has_iova);
		count += r > 0;
		if (has_iova && request->dry_run)
			answer_pinned(call, i);
	}
	if (r < 0 || count == 0 || request->dry_run)
		return MIN(r, 0);

	/* Without the verb, prefetching is emulated: the client has allocated the pages. */
	r = COMMAND(pd->object.context,
		    ibv_advise_mr(pd->verbs, request->advice, request->flags, ranges, count));
	return r == 0 || r == EOPNOTSUPP ? 0 : context_refuse(pd->object.context, r, "prefetch");
}
