/* SPDX-License-Identifier: MIT */
/* The keys that a document shares with a [tenant] section. */
#pragma once

#include "daemon/supervisor/document/document.h"
#include "daemon/supervisor/document/field.h"

/* The key is `suggestion->typed`, and the document's other keys have been offered for it. */
int settings_read_list(struct document *document, const struct field *member,
		       struct suggestion *suggestion, struct reason *reason);
int settings_read_limits(struct document *document, const struct field *field,
			 struct reason *reason);

/* As members of a JSON object, in the canonical form. Each has a comma before it. */
void settings_print(const struct document *document, FILE *stream);
