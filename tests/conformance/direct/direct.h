/* SPDX-License-Identifier: MIT */
/*
 * As much of libverbsd as maps straight onto libibverbs. The conformance tests are linked with it
 * to run with no verbsd in between, which shows that they expect what the device itself does.
 *
 * Most objects are those of libibverbs under another name. A test that calls any other function of
 * libverbsd is skipped: see lacks.h.
 */
#pragma once

#include <errno.h>
#include <stdlib.h>
#include <verbsd/verbsd.h>

#define VERBS(type, object) ((struct ibv_##type *)(object))

/* These turn the results of libibverbs into those of libverbsd. */
int direct_status(int error);
#define direct_made(out, object) ((*(out) = (void *)(object)) ? 0 : direct_status(errno ?: EINVAL))
