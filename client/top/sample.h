/* SPDX-License-Identifier: MIT */
/* The tenants and sessions at one moment, with their traffic since the moment before. */
#pragma once

#include <stdio.h>
#include <verbsd/admin.h>

/* Starts as zeroes. */
struct sample {
	/* By clock_now(), and since 1970. */
	uint64_t taken_ns, time_usec;
	/* 0 in the first sample, whose rates are not known. */
	uint64_t interval_ns;
	struct vb_tenant_info **tenants;
	struct vb_session_info **sessions;
	size_t n_tenants, n_sessions;
	/* For a second, in the order of the lists. */
	struct vb_traffic *tenant_rates, *session_rates;
};

/* Replaces `sample` with the next one. Fails as the library does. */
int sample_advance(struct vb_admin *admin, struct sample *sample);
void sample_clear(struct sample *sample);

void sample_draw(const struct sample *sample, FILE *stream);
/* On one line. */
void sample_print_json(const struct sample *sample);
