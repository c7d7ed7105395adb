/* SPDX-License-Identifier: MIT */
/* What a fuzz target provides. entry.c joins it to libFuzzer, or else replay.c runs it. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/macro.h"

/* Runs once. The descriptors that it opens are not counted as leaks. */
void fuzz_start(void);

/* Aborts if the input shows a fault. */
void fuzz_one(const uint8_t *data, size_t size);

typedef void seed_fn(const char *name, const void *data, size_t size);

/* Calls `take` with each input that a search starts from. */
void fuzz_seeds(seed_fn *take);

#define REQUIRE(condition, ...) ((condition) ? (void)0 : fuzz_fail(__FILE__, __LINE__, __VA_ARGS__))
_noreturn_ _printf_(3, 4) void fuzz_fail(const char *file, int line, const char *format, ...);

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
