/* SPDX-License-Identifier: MIT */
/* Making other people's text safe to show. */
#pragma once

#include <stddef.h>

/* Room for the escaped form of `length` bytes. */
#define TEXT_ESCAPED_SIZE(length) (4 * (length) + 1)

/*
 * Copies `text` as printable UTF-8 on one line. The bytes of controls, of characters that reorder
 * text, and of invalid sequences become \xNN, and a backslash is doubled. What does not fit is left
 * out, in whole characters. Returns `out`.
 */
const char *text_escape(const char *text, char *out, size_t size);
