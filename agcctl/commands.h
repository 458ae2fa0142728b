/* Each is NAME_command, in the order of agcctl --help. */
#ifndef AGCCTL_COMMANDS_H
#define AGCCTL_COMMANDS_H

#define COMMANDS(X)

#endif
