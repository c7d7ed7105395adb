/* SPDX-License-Identifier: MIT */
/* What someone may have meant by a word that is not known. */
#include "daemon/supervisor/config/suggest.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "base/macro.h"

#define WORD_MAX 32

/* Levenshtein's distance between the first WORD_MAX letters of each. `known` is in lower case. */
static size_t edit_distance(const char *typed, const char *known)
{
	const size_t length = strnlen(known, WORD_MAX);
	size_t row[WORD_MAX + 1];

	for (size_t k = 0; k <= length; k++)
		row[k] = k;
	for (size_t t = 0; t < WORD_MAX && typed[t]; t++) {
		size_t diagonal = row[0]++;

		for (size_t k = 1; k <= length; k++) {
			const size_t replaced =
				diagonal + (tolower((unsigned char)typed[t]) != known[k - 1]);
			const size_t shifted = MIN(row[k - 1], row[k]) + 1;

			diagonal = row[k];
			row[k] = MIN(replaced, shifted);
		}
	}
	return row[length];
}

void suggestion_offer(struct suggestion *suggestion, const char *known)
{
	const size_t distance = edit_distance(suggestion->typed, known);
	const size_t used = strlen(suggestion->all);

	snprintf(suggestion->all + used, sizeof(suggestion->all) - used, "%s%s",
		 used ? ", " : "write one of ", known);

	if (distance > 2 || (*suggestion->nearest && distance >= suggestion->distance))
		return;
	suggestion->distance = distance;
	snprintf(suggestion->nearest, sizeof(suggestion->nearest), "did you mean \"%s\"?", known);
}

const char *suggestion_text(const struct suggestion *suggestion)
{
	return *suggestion->nearest ? suggestion->nearest : suggestion->all;
}
