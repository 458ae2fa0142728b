/* Stops, grants, credentials and labels. */
#include "agcctl/actions/grants.h"
#include "agcctl/actions/labels.h"
#include "agcctl/actions/stops.h"
#include "agcctl/actions/tokens.h"
#include "agcctl/cli/ids.h"
#include "agcctl/web/routes.h"

enum status stop_calls(struct order *order)
{
	const char *target = target_read(&order->call);

	return status_of(target && target_stop(order->call.home, order->signer->approver.name,
					       target, &order->call.error));
}

enum status resume_calls(struct order *order)
{
	const char *target = target_read(&order->call);

	return target ? target_resume(order->call.home, order->signer, target, &order->call.error)
		      : STATUS_BROKEN;
}

static enum status end_row(struct order *order, enum table table, const char *noun,
			   bool (*end)(struct home *, const char *, const char *, struct error *))
{
	char id[ID_SIZE];
	enum status status = id_complete(&order->call, table, noun, field(order, "id"), id);

	if (status != STATUS_OK)
		return status;
	return status_of(
		end(order->call.home, order->signer->approver.name, id, &order->call.error));
}

enum status end_grant(struct order *order)
{
	return end_row(order, TABLE_GRANT, "grant", grant_end);
}

enum status end_token(struct order *order)
{
	return end_row(order, TABLE_CREDENTIAL, "credential", token_revoke);
}

enum status issue_token(struct order *order)
{
	struct invocation *call = &order->call;
	struct credential credential;
	char token[TOKEN_SIZE];

	if (!token_draft(call, &credential) ||
	    !token_issue(call->home, order->signer, &credential, token, &call->error))
		return STATUS_BROKEN;
	credential_add_json(&order->reply, &credential);
	jspan_add_text_member(&order->reply, "token", token);
	explicit_bzero(token, sizeof(token));
	return STATUS_OK;
}

enum status clear_labels(struct order *order)
{
	AUTO_BUF struct buf cleared = {0};

	return status_of(labels_take_off(&order->call, order->signer, &cleared));
}
