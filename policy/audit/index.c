#include "policy/audit/index.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "lib/file.h"
#include "policy/audit/segment.h"

#define INDEX_FORMAT 1
#define BLOCKS 256
#define PROBES 7
/* Only this much of an id is indexed, so that the short form that people see is found too. */
#define INDEXED_DIGITS 8

/* Each block stands alone, so a question costs one small read. */
struct block {
	uint64_t check;
	struct {
		char earliest[TIME_LENGTH], latest[TIME_LENGTH];
		unsigned char bits[456];
	} content;
};

struct probes {
	uint16_t block, bits[PROBES];
};

static struct probes probes_of(const char *trace)
{
	static const unsigned char key[crypto_shorthash_siphashx24_KEYBYTES];
	struct probes probes;

	_Static_assert(sizeof(probes) == crypto_shorthash_siphashx24_BYTES, "one hash fills it");
	crypto_shorthash_siphashx24((void *)&probes, (const void *)trace, INDEXED_DIGITS, key);
	probes.block %= BLOCKS;
	for (size_t i = 0; i < PROBES; i++)
		probes.bits[i] %= 8 * sizeof(((struct block *)0)->content.bits);
	return probes;
}

/* The check also fails if the block has moved, or the segment has been touched since. */
static uint64_t check_of(const struct block *block, size_t number, const struct stat *segment)
{
	uint64_t check, key[] = {
				(uint64_t)segment->st_ctim.tv_sec << 32 |
					(uint64_t)segment->st_ctim.tv_nsec,
				(uint64_t)segment->st_size << 16 | INDEX_FORMAT << 8 | number,
			};

	crypto_shorthash((void *)&check, (const void *)&block->content, sizeof(block->content),
			 (const void *)key);
	return check;
}

static void add_traces(struct block *blocks, struct span rest)
{
	for (const char *found;
	     (found = memmem(rest.ptr, rest.len, TRACE_KEY, strlen(TRACE_KEY)));) {
		rest = span_skip(rest, (size_t)(found - rest.ptr) + strlen(TRACE_KEY));
		if (rest.len < INDEXED_DIGITS)
			return;
		struct probes probes = probes_of(rest.ptr);
		for (size_t i = 0; i < PROBES; i++)
			blocks[probes.block].content.bits[probes.bits[i] / 8] |=
				1U << probes.bits[i] % 8;
	}
}

void index_build(const struct home *home, int64_t segment)
{
	AUTO_FREE struct block *blocks = xcalloc(BLOCKS, sizeof(*blocks));
	AUTO_FREE char *path = segment_path(home, segment, "index");
	AUTO_LINES struct lines lines = {0};
	char earliest[TIME_LENGTH] = "~", latest[TIME_LENGTH] = "";
	struct record record;
	struct error ignored;

	if (!lines_open(&lines, home, (struct audit_position){segment, 0}, NULL, &ignored))
		return;
	for (struct span line; lines_next(&lines, &line);) {
		if (!record_parse(line, &record))
			continue;
		if (memcmp(record.time.ptr, earliest, TIME_LENGTH) < 0)
			memcpy(earliest, record.time.ptr, TIME_LENGTH);
		if (memcmp(record.time.ptr, latest, TIME_LENGTH) > 0)
			memcpy(latest, record.time.ptr, TIME_LENGTH);
		add_traces(blocks, record.members);
	}
	for (size_t i = 0; i < BLOCKS; i++) {
		memcpy(blocks[i].content.earliest, earliest, TIME_LENGTH);
		memcpy(blocks[i].content.latest, latest, TIME_LENGTH);
		blocks[i].check = check_of(&blocks[i], i, &lines.status);
	}
	unlink(path);
	if (lines.fd >= 0 && lines_end(&lines, &ignored) &&
	    !file_create(path, (struct span){(char *)blocks, BLOCKS * sizeof(*blocks)}, &ignored))
		unlink(path);
}

static bool read_block(const struct home *home, int64_t segment, size_t number, struct block *block)
{
	AUTO_FREE char *source = segment_path(home, segment, "jsonl");
	AUTO_FREE char *path = segment_path(home, segment, "index");
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
	struct stat status;

	return fd >= 0 && stat(source, &status) == 0 &&
	       pread(fd, block, sizeof(*block), (off_t)(number * sizeof(*block))) ==
		       sizeof(*block) &&
	       block->check == check_of(block, number, &status);
}

bool index_rules_out(const struct home *home, int64_t segment,
		     const struct index_question *question)
{
	bool traced = question->trace.len >= INDEXED_DIGITS;
	struct probes probes = traced ? probes_of(question->trace.ptr) : (struct probes){0};
	struct block block;

	if (!traced && !question->since.len && !question->until.len)
		return false;
	if (!read_block(home, segment, probes.block, &block)) {
		index_build(home, segment);
		if (!read_block(home, segment, probes.block, &block))
			return false;
	}
	for (size_t i = 0; traced && i < PROBES; i++)
		if (!(block.content.bits[probes.bits[i] / 8] & 1U << probes.bits[i] % 8))
			return true;
	struct span earliest = {block.content.earliest, TIME_LENGTH};
	struct span latest = {block.content.latest, TIME_LENGTH};
	return span_compare(latest, question->since) < 0 ||
	       (question->until.len && span_compare(earliest, question->until) > 0);
}
