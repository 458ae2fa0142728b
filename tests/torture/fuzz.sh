#!/bin/sh
# Each parser under libFuzzer, for ten minutes unless FUZZ_SECONDS says otherwise.
FUZZ_SECONDS=${FUZZ_SECONDS:-600} exec "$(dirname "$0")/../fuzz/run" "$AGC_BUILD"
