/* SPDX-License-Identifier: MIT */
/* A document on its way into force. The provision's waiters hear what becomes of it. */
#pragma once

#include "daemon/supervisor/provision/provision.h"

/* Takes the document, which has been checked. The provision is not busy. */
void proposal_make(struct provision *provision, struct document *document);

/* Takes it as far as it can go now. */
void proposal_pursue(struct provision *provision);

/* Undoes what has been done for it, if there is one. */
void proposal_withdraw(struct provision *provision);
