#include "policy/ledger/acs_sessions.h"

#include <stdio.h>

/* By then the timestamp of every request that it has seen is stale. */
#define REPLAYABLE (2 * ACS_SKEW_WINDOW + SECOND)
#define LONGEST_IDLE (7 * DAY)

static const struct field session_fields[] = {
	FIELD(struct acs_session, key, TEXT),
	FIELD(struct acs_session, head, TEXT),
	FIELD(struct acs_session, agent_id, TEXT),
	FIELD(struct acs_session, intent, TEXT),
	FIELD(struct acs_session, requests, NUMBER),
	FIELD(struct acs_session, entries, NUMBER),
	FIELD(struct acs_session, deferrals, NUMBER),
	FIELD(struct acs_session, used, NUMBER),
	FIELD(struct acs_session, gives_provenance, FLAG),
	FIELD(struct acs_session, has_ended, FLAG),
	{0},
};

bool acs_session_load(struct txn *txn, const char *credential, const char *id,
		      struct acs_session *session)
{
	char key[sizeof(session->key)];

	snprintf(key, sizeof(key), "%s/%s", credential, id);
	bool exists = row_parse(txn, ledger_get(txn, TABLE_SESSION, key), session_fields, session);
	memcpy(session->key, key, sizeof(key));
	return exists;
}

void acs_session_save(struct txn *txn, struct acs_session *session)
{
	if (session->used < clock_wall())
		session->used = clock_wall();
	row_put(txn, TABLE_SESSION, session->key, session_fields, session);
}

static void forget(struct txn *txn, const char *key)
{
	LEDGER_EACH (row, txn, TABLE_CONTEXT, key)
		ledger_delete(txn, TABLE_CONTEXT, row.key);
	ledger_delete(txn, TABLE_SESSION, key);
}

bool acs_sessions_make_room(struct txn *txn, const char *credential)
{
	struct acs_session session, oldest = {.used = INT64_MAX};
	int64_t now = clock_wall();
	size_t count = 0;

	LEDGER_EACH (row, txn, TABLE_SESSION, credential) {
		if (!row_parse(txn, row.value, session_fields, &session))
			continue;
		if (now - session.used > (session.has_ended ? REPLAYABLE : LONGEST_IDLE)) {
			forget(txn, session.key);
			continue;
		}
		count++;
		if (session.used < oldest.used)
			oldest = session;
	}
	if (count < MAX_ACS_SESSIONS)
		return true;
	if (now - oldest.used <= REPLAYABLE)
		return false;
	forget(txn, oldest.key);
	return true;
}

void acs_sessions_forget(struct txn *txn, const char *credential)
{
	LEDGER_EACH (row, txn, TABLE_SESSION, credential)
		forget(txn, row.key);
}

struct context_key context_key(const struct home *home, const struct acs_session *session,
			       const char *kind, struct span name)
{
	struct context_key key;

	snprintf(key.text, sizeof(key.text), "%s/%.12s/%.32s", session->key, kind,
		 HOME_DIGEST(home, SPAN("context"), name).hex);
	return key;
}
