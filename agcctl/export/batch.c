#include "agcctl/export/batch.h"

#include <stdlib.h>

#include "lib/file.h"
#include "policy/audit/segment.h"

#define BATCH_BYTES MIB

static bool add_record(struct span record, void *context)
{
	struct batches *batches = context;
	struct span answer = batches->format->is_verbatim
				     ? NO_SPAN
				     : answers_find(&batches->answers, &batches->search, record);

	batches->format->add(&batches->text, record, answer, batches->host);
	return ++batches->count < batches->most && batches->text.len < BATCH_BYTES;
}

/* If the last record seen is gone, as after a power cut, some are given twice and none skipped. */
static bool find_footing(struct search *search, struct error *error)
{
	bool intact;

	if (!mark_check(search->home, &search->at, &intact, error))
		return false;
	if (intact)
		return true;
	AUTO_FREE char *path = segment_path(search->home, search->at.end.segment, "jsonl");
	search->at =
		(struct mark){.end.segment = path_is_missing(path) ? 0 : search->at.end.segment};
	return true;
}

bool batch_next(struct batches *batches, struct error *error)
{
	buf_truncate(&batches->text, 0);
	batches->count = 0;
	batches->search.visit = add_record;
	batches->search.context = batches;
	batches->search.stopped = false;
	if (batches->format->begin)
		batches->format->begin(&batches->text, batches->host);
	batches->answers = (struct answers){.error = error};
	bool is_read = find_footing(&batches->search, error) && search_run(&batches->search, error);
	answers_free(&batches->answers);
	buf_add_text(&batches->text, batches->format->end);
	return is_read && !batches->answers.failed;
}
