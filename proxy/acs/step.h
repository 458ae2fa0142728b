/*
 * The inside of the Guardian. A step is one request: it is authenticated (guardian.c), entered in
 * its session (context.c), made into a call for the gate (its method's prepare), and answered
 * (reply.c).
 */
#ifndef PROXY_ACS_STEP_H
#define PROXY_ACS_STEP_H

#include "lib/httpd.h"
#include "policy/gate.h"
#include "policy/ledger/acs_sessions.h"
#include "proxy/acs/shape.h"

struct step;

/* The most that the standard lets an answer do. Each includes those before it. */
enum power {
	MAY_WATCH,
	MAY_DENY,
	MAY_MODIFY,
	MAY_ASK, /* and defer */
};

struct method {
	const char *name; /* a glob */
	enum power power;
	bool never_denies; /* though it may modify */
	const struct shape *payload;
	/* NAME=PATH between spaces. In a path, * is each element and # is their number. */
	const char *attributes;
	/* Both may be NULL. The first completes the call; the second follows the verdict. */
	void (*prepare)(struct step *step, struct txn *txn);
	void (*settle)(struct step *step, struct txn *txn, bool is_allowed);
};

struct step {
	struct gate *gate;
	struct home *home;
	struct visit *visit;
	struct buf body, head;
	struct span envelope, id, metadata, payload;
	struct span params; /* in head, without the payload */
	char request_hash[ACS_HASH_SIZE];
	char *name;
	const struct method *method;
	char *request_id, *session_id;
	struct caller caller;
	struct acs_key key; /* it has an id once the signature has passed */
	struct acs_session session;
	struct shape_check check;

	/* Why it gets a JSON-RPC error, or with no code, why the standard has it denied. */
	struct {
		int code;
		const char *reason;
		struct error why;
	} fault;

	struct call call;
	char server[NAME_SIZE], tool[TOOL_NAME_SIZE];
	enum power power;
	char *host_name;     /* of a tool that was mapped to host.* */
	struct buf input;    /* a tool's arguments, unwrapped */
	struct buf mapped;   /* the same as the gate sees them, or a redacted payload */
	const char *subject; /* the member of the payload that the gate sees, or NULL for all */
	struct span given;   /* that part, or a tool's arguments, before any change */
	struct buf entry, origins, agbom, notes;
};

/* guardian.c: the first gives false. */
bool step_fault(struct step *step, int code, const char *reason, const char *format, ...) PRINTF(4);
/* False for a fault. */
MUST_CHECK bool step_end_txn(struct step *step, struct txn *txn);
void step_deny(struct step *step, const char *reason, const char *why);
/* The key of one of its session's rows, named by the text of a JSON value. */
struct context_key step_key(const struct step *step, const char *kind, struct span name);

/* methods.c */
extern const struct shape request_shape[], hello_shape[];
const struct method *method_find(const char *name);

/* context.c: false for a fault. Whatever the outcome, the request is not taken again. */
MUST_CHECK bool step_enter(struct step *step);
void prepare_intent(struct step *step, struct txn *txn);
void prepare_end(struct step *step, struct txn *txn);

/* handshake.c */
MUST_CHECK bool hello_accept(struct step *step, struct txn *txn, bool is_new);
void hello_reply(struct step *step);
MUST_CHECK bool step_was_negotiated(struct step *step, struct txn *txn);

/* provenance.c */
void step_take_provenance(struct step *step, struct txn *txn);

/* tools.c */
void prepare_tool_call(struct step *step, struct txn *txn);
void prepare_tool_result(struct step *step, struct txn *txn);
void prepare_mcp(struct step *step, struct txn *txn);

/* inventory.c */
void prepare_skill(struct step *step, struct txn *txn);
void settle_skill(struct step *step, struct txn *txn, bool is_allowed);
void prepare_skill_load(struct step *step, struct txn *txn);
void settle_skill_load(struct step *step, struct txn *txn, bool is_allowed);
void prepare_skill_unload(struct step *step, struct txn *txn);
void prepare_agbom(struct step *step, struct txn *txn);
void settle_agbom(struct step *step, struct txn *txn, bool is_allowed);

/* notes.c */
void step_add_notes(struct step *step);
/* For an answer that the gate's own record does not tell. */
void step_record_disposition(const struct step *step, const char *word);

/* changes.c */
void step_redact(struct step *step);
/* Adds the modifications that the answer calls for, if any. False if it cannot. */
MUST_CHECK bool step_add_changes(struct step *step, const struct answer *answer, struct buf *out);

/* reply.c: each replies to the visit. */
void reply_signed(struct step *step, struct span result);
void reply_fault(struct step *step);
void reply_ping(struct step *step);
void reply_decision(struct step *step, const struct answer *answer);

#endif
