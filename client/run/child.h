/* SPDX-License-Identifier: MIT */
/* Standing in for a child process, so that whoever started us seems to have started it. */
#pragma once

/*
 * Runs the program, passes signals on to it, and returns its status from waitpid(). Signals stay
 * blocked afterwards, so that cleaning up is not cut short.
 */
int child_run(const char *path, char *const *arguments);

/* Dies of the signal that the child died of, or returns its exit status. */
int child_imitate_end(int wait_status);
