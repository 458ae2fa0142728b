bench_programs = tests/bench/bench tests/bench/relay tests/bench/server
EXTRA_PROGRAMS += $(bench_programs)

tests_bench_bench_SOURCES = \
	tests/bench/bench.c \
	tests/bench/client.c tests/bench/client.h \
	tests/bench/gateway.c tests/bench/gateway.h \
	tests/bench/load.c tests/bench/load.h \
	tests/bench/result.c tests/bench/result.h \
	tests/bench/subject.c tests/bench/subject.h

# These two use libc alone, so that they start as fast as a program can.
tests_bench_relay_SOURCES = tests/bench/relay.c
tests_bench_relay_LDADD =
tests_bench_server_SOURCES = tests/bench/server.c tests/bench/result.c
tests_bench_server_LDADD =

# One row: make bench ROW=read. To profile agc in it, add UNDER='valgrind --tool=callgrind'.
.PHONY: bench
bench: $(bin_PROGRAMS) $(bench_programs)
	$(AM_V_at)tests/bench/bench $(ROW) $(UNDER)
