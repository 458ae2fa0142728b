/* A fuzzer's inputs are too short to show work that grows faster than they do. */
#ifndef TESTS_FUZZ_GROWTH_H
#define TESTS_FUZZ_GROWTH_H

#include "tests/fuzz/fuzz.h"

/* Stretches a few parts of input by repeating them. Says which, if the cost gets out of step. */
bool grows_in_step(harness *run, struct span input, const char *name);

#endif
