/* SPDX-License-Identifier: MIT */
/* What the model ConnectX has complained of. Where the tests do not run on it, that is nothing. */
#pragma once

#include <stdbool.h>

bool on_model(void);

/* The running test breaks the device's rules on purpose, so complaints do not fail it. */
void provoke_complaints(void);
/* There is one that has `words` in it. This takes all that there are. */
void expect_complaint(const char *words);
/* Those of an earlier test, which was skipped or failed before it could take them. */
void drop_complaints(void);
/* fixture_clean_up() calls it. */
void expect_no_complaint(void);
