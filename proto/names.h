/* SPDX-License-Identifier: MIT */
/* What to call the kinds of object. These take any value. */
#pragma once

#include "proto/client.pb-c.h"
#include "proto/transport.h"

#define FIRST_KIND VB__KIND__KIND_CONTEXT
#define LAST_KIND VB__KIND__KIND_CM_ID

/* "ah", for JSON and tables. NULL if there is no such kind. */
const char *kind_key(Vb__Kind kind);

/* "address handle", for a sentence. */
const char *kind_name(Vb__Kind kind);
