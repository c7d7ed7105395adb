/* SPDX-License-Identifier: MIT */
/* The syntax of one configuration file. */
#pragma once

#include "daemon/supervisor/config/config.h"

#define CONFIG_FILE_MAX_BYTES MIB

/* Adds a file's settings, in place of those of earlier files. A reason names the file and line. */
int config_file_read(struct config *config, const char *path, struct reason *reason);
