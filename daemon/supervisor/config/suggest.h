/* SPDX-License-Identifier: MIT */
/* What someone may have meant by a word that is not known. */
#pragma once

#include <stddef.h>

/* Starts with `typed` alone set. */
struct suggestion {
	const char *typed;
	size_t distance;
	char nearest[64];
	char all[512];
};

void suggestion_offer(struct suggestion *suggestion, const char *known);

/* A clause that names the nearest word offered, or all of them if none is near. */
const char *suggestion_text(const struct suggestion *suggestion);
