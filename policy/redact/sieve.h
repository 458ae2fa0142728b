/*
 * Marks the places in a text where one of many short heads may start. It misses none, and marks a
 * few too many: heads share eight buckets, and a bucket only knows which half-bytes its heads have
 * at each position. That makes the test a table look-up which a vector unit does 32 at a time.
 */
#ifndef POLICY_REDACT_SIEVE_H
#define POLICY_REDACT_SIEVE_H

#include "lib/buf.h"

#define SIEVE_WIDTH 4
#define SIEVE_BUCKETS 8
#define SIEVE_WORDS 64
#define SIEVE_CHUNK (64 * (size_t)SIEVE_WORDS)

/* Zeroed, it marks nothing. */
struct sieve {
	/* For each bucket and position, the set of half-bytes. */
	struct sieve_bucket {
		uint64_t low, high; /* 16 bits a position */
		int64_t leakage;    /* a measure of how much text it lets through */
	} buckets[SIEVE_BUCKETS + 1];
	/* The same turned about: for each position and half-byte, the set of buckets. */
	uint8_t low[SIEVE_WIDTH][16], high[SIEVE_WIDTH][16];
	uint32_t by_byte[256]; /* and for each byte, those sets for all positions */
};

/* Any bytes may follow a head that is shorter than SIEVE_WIDTH. */
void sieve_add(struct sieve *sieve, struct span head);
/* Makes the added heads count. */
void sieve_finish(struct sieve *sieve);
/*
 * Sets a bit for each candidate among the first SIEVE_CHUNK places of text that have SIEVE_WIDTH
 * bytes left. Returns how many words it filled.
 */
size_t sieve_mark(const struct sieve *sieve, struct span text, uint64_t marks[SIEVE_WORDS]);

#endif
