#include "agcctl/export/batch.h"

#include <inttypes.h>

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

/*
 * If the last record seen is gone, as after a power cut, its segment is given again. If that is
 * gone too, the next one that the home still has follows.
 */
static bool find_footing(struct search *search, struct error *error)
{
	AUTO_SEGMENTS struct segments list = {0};
	const struct mark last = search->at;
	struct opening next = {0};
	size_t i = 0;
	bool intact;

	if (!mark_check(search->home, &last, &intact, error))
		return false;
	if (intact)
		return true;
	if (!segments_snapshot(search->home, &list, error) ||
	    !segments_add_archived(search->home, &list, last.end.segment, error))
		return false;
	while (i < list.count && list.numbers[i] < last.end.segment)
		i++;
	if (i < list.count && !segment_opening(search->home, list.numbers[i], &next, error))
		return false;
	if (next.before.seq > last.seq)
		notice("the records from %" PRId64 " to %" PRId64
		       " are no longer in the home, and are passed over",
		       last.seq + 1, next.before.seq);
	search->at = (struct mark){.end = next.before.end};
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
