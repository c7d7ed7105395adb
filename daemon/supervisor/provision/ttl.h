/* SPDX-License-Identifier: MIT */
/* A provision's ttl, which counts from its last apply or its last client, whichever is later. */
#pragma once

#include "daemon/supervisor/provision/provision.h"

/* The provision's dates if `document` were applied now. */
struct dates ttl_renewed(const struct provision *provision, const struct document *document);

/* Starts or stops the count, as its clients require. It has a document. */
void ttl_update(struct provision *provision);

/* For the provision's `expiry`. */
void ttl_on_expiry(int fd, short what, void *provision);
