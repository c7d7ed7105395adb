/* SPDX-License-Identifier: MIT */
/*
 * The witness is a process that says so if a job loaded a verbs library and never opened a device.
 *
 * The drop-in cannot say that itself: a launcher's children open the device and not the launcher,
 * and a process that is killed runs no code. Nor does verbsctl stay as the program's parent, which
 * would change the program's PID and which signals reach it. So the witness stands aside, hears
 * from each process of the job, and speaks when the first one ends.
 */
#pragma once

#include <stdbool.h>

/*
 * Starts one for this process and its descendants. `will_exec` says that this process will become
 * the program. A job runs just as well without one, so this does not fail.
 */
void witness_start(bool will_exec);

/* Returns when it has spoken, or has nothing to say. */
void witness_stop(void);
