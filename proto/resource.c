/* SPDX-License-Identifier: MIT */
#include "proto/resource.h"

static const struct {
	const char *name;
	bool is_bytes;
} resources[RESOURCE_COUNT] = {
	[VB__RESOURCE__SESSIONS] = { "sessions" },
	[VB__RESOURCE__CONTEXTS] = { "contexts" },
	[VB__RESOURCE__THREADS] = { "threads" },
	[VB__RESOURCE__PDS] = { "pds" },
	[VB__RESOURCE__MRS] = { "mrs" },
	[VB__RESOURCE__CQS] = { "cqs" },
	[VB__RESOURCE__CHANNELS] = { "channels" },
	[VB__RESOURCE__QPS] = { "qps" },
	[VB__RESOURCE__SRQS] = { "srqs" },
	[VB__RESOURCE__AHS] = { "ahs" },
	[VB__RESOURCE__BUFFERS] = { "buffers" },
	[VB__RESOURCE__MEMORY] = { "memory", true },
	[VB__RESOURCE__PINNED] = { "pinned", true },
	[VB__RESOURCE__ODP] = { "odp", true },
};

const char *resource_name(Vb__Resource resource)
{
	return resources[resource].name;
}

bool resource_is_bytes(Vb__Resource resource)
{
	return resources[resource].is_bytes;
}

const char *rate_name(Vb__Rate rate)
{
	static const char *const names[RATE_COUNT] = {
		[VB__RATE__BANDWIDTH] = "bandwidth",
		[VB__RATE__MESSAGE_RATE] = "message_rate",
		[VB__RATE__REQUEST_RATE] = "request_rate",
	};

	return names[rate];
}

struct amounts amounts_from_list(const uint64_t *list, size_t count)
{
	struct amounts amounts = {};

	for (size_t i = 0; i < count && i < RESOURCE_COUNT; i++)
		amounts.of[i] = list[i];
	return amounts;
}
