/* Works out what one host's files are to become. Nothing is written. */
#ifndef AGCCTL_WRAP_PLAN_H
#define AGCCTL_WRAP_PLAN_H

#include "agcctl/wrap/entries.h"
#include "agcctl/wrap/settings.h"

struct plan {
	struct launcher launcher;
	bool adds_hooks, adds_own_entry, is_for_one_file;
	struct settings_files files;
	struct strings leftovers; /* entries that the user must see to */
	struct strings advice;    /* for when the files are saved */
};

/* Each takes the plan's files from first on, which are all of one host. */
void plan_wrap(struct plan *plan, size_t first);
void plan_unwrap(struct plan *plan, size_t first);
void plan_free(struct plan *plan);

#endif
