/* Why a call went as it did. The names are stable, and agc(1) lists them. */
#ifndef POLICY_CODE_H
#define POLICY_CODE_H

/* The first is what zeroed memory says. */
#define CODES(X)                                                                                   \
	X(INTERNAL_ERROR)                                                                          \
	X(ALLOWED) X(APPROVED) X(GRANTED) X(APPROVAL_REQUIRED) X(NO_MATCHING_RULE) X(              \
		DENIED_BY_RULE) X(SCOPE_MISSING) X(UNKNOWN_AGENT) X(UNKNOWN_TOOL)                  \
		X(INVALID_ARGUMENTS) X(RESOURCE_NOT_ALLOWED) X(HOME_PROTECTED) X(APPROVAL_PENDING) \
			X(APPROVAL_DENIED) X(APPROVAL_EXPIRED) X(APPROVAL_MISMATCH) X(             \
				APPROVAL_SPENT) X(NO_APPROVER) X(ALREADY_EXECUTED)                 \
				X(IDEMPOTENCY_CONFLICT) X(OUTCOME_UNKNOWN) X(                      \
					POSSIBLE_DUPLICATE) X(TOOL_CHANGED) X(LIMIT_EXCEEDED)      \
					X(CREDENTIAL_IN_ARGUMENTS) X(REDACTED_CONTENT) X(STOPPED)  \
						X(CANCELLED) X(AUDIT_FAILURE) X(LEDGER_FAILURE) X( \
							SERVER_UNAVAILABLE) X(TIMED_OUT)           \
							X(CREDENTIAL_UNAVAILABLE) X(RATE_LIMITED)  \
								X(PROVIDER_REFUSED)

#define CODE_CONSTANT(name) CODE_##name,
enum code {
	CODES(CODE_CONSTANT)
};

const char *code_name(enum code code);

#endif
