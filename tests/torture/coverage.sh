#!/bin/sh
# Fails if the quick suites leave too many lines unrun.
exec "$(dirname "$0")/../coverage/run" "$AGC_BUILD"
