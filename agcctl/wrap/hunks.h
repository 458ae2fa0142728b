/* Shows a few scattered edits in a text that may be far too long to compare as a whole. */
#ifndef AGCCTL_WRAP_HUNKS_H
#define AGCCTL_WRAP_HUNKS_H

#include "lib/base.h"

void say_hunks(const struct strings *before, const struct strings *after);

#endif
