AM_CPPFLAGS = -D_GNU_SOURCE $(DEPS_CFLAGS) $(CURL_CFLAGS)
AM_CFLAGS = -std=gnu11 -pthread $(AGC_CFLAGS)
AM_LDFLAGS = $(AGC_LDFLAGS)
LDADD = libagc.a $(DEPS_LIBS)
ARFLAGS = cr

bin_PROGRAMS = proxy/agc agcctl/agcctl
noinst_LIBRARIES = libagc.a
check_PROGRAMS =
EXTRA_PROGRAMS =
EXTRA_DIST = .clang-format .clang-tidy NEWS bootstrap docs examples tests/.npmrc tests/conformance \
	tests/e2e tests/eslint.config.js tests/host tests/package.json tests/package-lock.json \
	tests/run tests/support
CLEANFILES = $(EXTRA_PROGRAMS)
dist_man_MANS = man/agc.1 man/agcctl.1 man/agc-gateway.7
dist_doc_DATA = docs/openapi.json docs/agc.schema.json
TESTS = $(check_PROGRAMS)

libagc_a_SOURCES = \
	connectors/connectors.c connectors/connectors.h \
	connectors/mcp/client.h \
	connectors/mcp/exchange.c \
	connectors/mcp/inquiry.c \
	connectors/mcp/link.c \
	connectors/mcp/opening.c \
	connectors/mcp/query.c \
	connectors/mcp/stdio.c \
	connectors/mcp/tools.c \
	connectors/mcp/transport.h \
	connectors/mcp/upstream.c connectors/mcp/upstream.h \
	connectors/mcp/watch.c \
	connectors/remote/gateway.c \
	lib/base.c lib/base.h \
	lib/buf.c lib/buf.h \
	lib/child.c lib/child.h \
	lib/clock.c lib/clock.h \
	lib/dirwatch.c lib/dirwatch.h \
	lib/file.c lib/file.h \
	lib/httpd.c lib/httpd.h \
	lib/jspan.c lib/jspan.h \
	lib/jspan_write.c \
	lib/loop.c lib/loop.h \
	lib/mcp.c lib/mcp.h \
	lib/peer.h \
	lib/process.c lib/process.h \
	lib/reaper.c lib/reaper.h \
	lib/rpc.c lib/rpc.h \
	lib/scan.c lib/scan.h \
	lib/secret.c lib/secret.h \
	lib/stream.c lib/stream.h \
	lib/text.c lib/text.h \
	lib/visit.c \
	policy/code.c policy/code.h \
	policy/connector.c policy/connector.h \
	policy/envelope.c policy/envelope.h \
	policy/gate.c policy/gate.h \
	policy/home.c policy/home.h \
	policy/live.c policy/live.h \
	policy/orphans.c policy/orphans.h \
	policy/place.c policy/place.h \
	policy/record.c policy/record.h \
	policy/sender.c policy/sender.h \
	policy/server.h \
	policy/config/lineup.c \
	policy/gate/answer.c \
	policy/gate/arguments.c \
	policy/gate/caller.c \
	policy/gate/commit.c \
	policy/gate/consequences.c \
	policy/gate/counts.c \
	policy/gate/dispatch.c \
	policy/gate/grant.c \
	policy/gate/hold.c \
	policy/gate/job.c policy/gate/job.h \
	policy/gate/judge.c \
	policy/gate/notify.c \
	policy/gate/recall.c \
	policy/gate/repeat.c \
	policy/gate/secrets.c \
	policy/gate/server.c \
	policy/gate/state.c \
	policy/gate/wait.c \
	policy/ledger/budgets.c policy/ledger/budgets.h \
	policy/ledger/credentials.c policy/ledger/credentials.h \
	policy/ledger/grants.c policy/ledger/grants.h \
	policy/ledger/labels.c policy/ledger/labels.h \
	policy/ledger/ledger.c policy/ledger/ledger.h \
	policy/ledger/operations.c policy/ledger/operations.h \
	policy/ledger/people.c policy/ledger/people.h \
	policy/ledger/pins.c policy/ledger/pins.h \
	policy/ledger/proposals.c policy/ledger/proposals.h \
	policy/ledger/row.c \
	policy/ledger/sealed.c policy/ledger/sealed.h

proxy_agc_SOURCES = \
	proxy/main.c \
	proxy/naming.c proxy/naming.h \
	proxy/stdio.c proxy/stdio.h \
	proxy/gateway/channel.c \
	proxy/gateway/execute.c \
	proxy/gateway/gateway.h \
	proxy/gateway/mcp.c \
	proxy/gateway/monitor.c \
	proxy/gateway/rest.c \
	proxy/gateway/serve.c proxy/gateway/serve.h \
	proxy/gateway/tenancy.c \
	proxy/mcp/asks.c \
	proxy/mcp/calls.c \
	proxy/mcp/events.c \
	proxy/mcp/greet.c \
	proxy/mcp/lists.c \
	proxy/mcp/names.c \
	proxy/mcp/receive.c \
	proxy/mcp/reply.c \
	proxy/mcp/request.h \
	proxy/mcp/session.c proxy/mcp/session.h \
	proxy/mcp/shape.c \
	proxy/mcp/tools.c

agcctl_agcctl_SOURCES = \
	agcctl/agcctl.h \
	agcctl/apply.c \
	agcctl/approvals.c \
	agcctl/approve.c \
	agcctl/approver.c \
	agcctl/call.c \
	agcctl/check.c \
	agcctl/commands.h \
	agcctl/deed.c agcctl/deed.h \
	agcctl/deny.c \
	agcctl/granting.c agcctl/granting.h \
	agcctl/grants.c \
	agcctl/init.c \
	agcctl/labels.c \
	agcctl/live_call.c agcctl/live_call.h \
	agcctl/main.c \
	agcctl/offline.c agcctl/offline.h \
	agcctl/operations.c agcctl/operations.h \
	agcctl/output.c agcctl/output.h \
	agcctl/render.c agcctl/render.h \
	agcctl/requests.c agcctl/requests.h \
	agcctl/resolve.c \
	agcctl/review.c \
	agcctl/show.c \
	agcctl/signer.c agcctl/signer.h \
	agcctl/status.c \
	agcctl/stop.c \
	agcctl/terminal.c agcctl/terminal.h \
	agcctl/token.c \
	agcctl/tokens.c agcctl/tokens.h \
	agcctl/tools.c \
	agcctl/updates.c agcctl/updates.h

if HAVE_CMOCKA
check_PROGRAMS += tests/unit/spans
tests_unit_spans_SOURCES = tests/unit/spans.c tests/unit/judge.c tests/unit/judge.h
tests_unit_spans_CPPFLAGS = $(AM_CPPFLAGS) $(CMOCKA_CFLAGS)
tests_unit_spans_LDADD = $(LDADD) $(CMOCKA_LIBS)
endif

include connectors/builtin.mk
include policy/audit/local.mk
include policy/rules/local.mk
include connectors/remote.mk
include policy/redact/local.mk
include agcctl/authors.mk
include agcctl/web.mk
