/* SPDX-License-Identifier: MIT */
#pragma once

/* Fails if the library's fork handlers could not be installed when it was loaded. */
int fork_check_handlers(void);
