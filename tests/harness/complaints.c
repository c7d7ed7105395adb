/* SPDX-License-Identifier: MIT */
#include "tests/harness/complaints.h"

#include <err.h>

#include "base/cleanup.h"
#include "tests/harness/scratch.h"
#include "tests/harness/tap.h"
#include "tests/harness/text.h"

static bool are_provoked;

bool on_model(void)
{
	return getenv("CONNECTX_DIR") != NULL;
}

static char *path_of_complaints(void)
{
	return format_string("%s/complaints", getenv("CONNECTX_DIR"));
}

void drop_complaints(void)
{
	_cleanup_(freep) char *path = on_model() ? path_of_complaints() : NULL;

	if (path && truncate(path, 0) < 0)
		err(EXIT_FAILURE, "cannot empty %s", path);
}

static char *take_complaints(void)
{
	_cleanup_(freep) char *path = path_of_complaints();
	char *complaints = read_text_file(path);

	ck_assert_ptr_nonnull(complaints);
	if (*complaints)
		drop_complaints();
	return complaints;
}

void provoke_complaints(void)
{
	are_provoked = true;
}

void expect_complaint(const char *words)
{
	_cleanup_(freep) char *complaints = take_complaints();

	assert_contains(complaints, words);
}

void expect_no_complaint(void)
{
	_cleanup_(freep) char *complaints = on_model() ? take_complaints() : NULL;

	if (complaints && *complaints && !are_provoked)
		ck_abort_msg("The model ConnectX complains of %.1000s", complaints);
}
