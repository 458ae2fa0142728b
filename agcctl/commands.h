/* Each is NAME_command, in the order of agcctl --help. */
#ifndef AGCCTL_COMMANDS_H
#define AGCCTL_COMMANDS_H

/* clang-format off */
#define COMMANDS(X) \
	X(init) X(status) \
	X(review) X(approvals) X(show) X(approve) X(deny) \
	X(operations) X(resolve) X(stop) X(resume) \
	X(check) X(call) X(apply) \
	X(tools) X(tools_accept) \
	X(log) X(audit_verify) X(audit_checkpoint)
/* clang-format on */

#endif
