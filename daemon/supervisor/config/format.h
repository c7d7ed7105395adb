/* SPDX-License-Identifier: MIT */
/* Which format a text is in, so that a refusal can say so. */
#pragma once

enum format {
	FORMAT_UNKNOWN,
	/* Or TOML, which starts alike. */
	FORMAT_INI,
	FORMAT_JSON,
	FORMAT_XML,
	FORMAT_YAML,
};

/* From its first line that is not blank or a comment. */
enum format format_guess(const char *text);

const char *format_name(enum format format);
