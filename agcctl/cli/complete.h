/* What the scripts in completions/ ask, so that they need no list of their own. */
#ifndef AGCCTL_CLI_COMPLETE_H
#define AGCCTL_CLI_COMPLETE_H

/* Prints WORD, a tab and its help for each way to finish the last of the words. */
void complete(char **words);

#endif
