/* SPDX-License-Identifier: MIT */
/* Random choices. The same seed gives the same ones everywhere. */
#pragma once

#include "tests/system/model/model.h"

void choice_seed(uint64_t seed);

/* Less than `count`. */
size_t choose(size_t count);

/* These give the place of any object, or of an empty one. 0 if there is none. */
int choose_thing(const struct session *session);
int choose_vacancy(const struct session *session);

/* Something that the session has the parts for. */
struct thing choose_new(const struct session *session);

/* A QP and an MR that it can use, or false. */
bool choose_traffic(const struct session *session, int *qp, int *mr);
