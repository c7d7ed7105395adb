/* SPDX-License-Identifier: MIT */
/* From a document's bytes to a tree. */
#pragma once

#include "daemon/supervisor/document/field.h"

/* In the tree, every key was given once, and every key and string is printable ASCII. */
int document_read_json(const void *bytes, size_t size, struct json_object **tree,
		       struct reason *reason);
