#include "policy/redact/sieve.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

#define LOOKAHEAD (SIEVE_WIDTH - 1)

static struct sieve_bucket joined(struct sieve_bucket bucket, struct span head)
{
	for (size_t i = 0; i < SIEVE_WIDTH; i++) {
		bucket.low[i] |= i < head.len ? 1 << (head.ptr[i] & 15) : UINT16_MAX;
		bucket.high[i] |= i < head.len ? 1 << ((uint8_t)head.ptr[i] >> 4) : UINT16_MAX;
	}
	return bucket;
}

/* How much text a bucket lets through. Small letters, 0x60 to 0x7f, are most of any text. */
static uint64_t leakage(const struct sieve_bucket *bucket)
{
	uint64_t product = 1;

	for (size_t i = 0; i < SIEVE_WIDTH; i++)
		product *= (uint64_t)__builtin_popcount(bucket->low[i]) *
			   (uint64_t)(__builtin_popcount(bucket->high[i] & 0xfc) +
				      2 * __builtin_popcount(bucket->high[i] & 0xc0));
	return product;
}

void sieve_add(struct sieve *sieve, struct span head)
{
	struct sieve_bucket *best = sieve->buckets;
	uint64_t least = UINT64_MAX;

	for (size_t i = 0; i < SIEVE_BUCKETS; i++) {
		struct sieve_bucket grown = joined(sieve->buckets[i], head);
		uint64_t growth = leakage(&grown) - leakage(&sieve->buckets[i]);
		if (growth < least) {
			least = growth;
			best = &sieve->buckets[i];
		}
	}
	*best = joined(*best, head);
}

void sieve_finish(struct sieve *sieve)
{
	for (size_t i = 0; i < SIEVE_WIDTH; i++) {
		for (size_t half = 0; half < 16; half++) {
			for (size_t b = 0; b < SIEVE_BUCKETS; b++) {
				sieve->low[i][half] |= (sieve->buckets[b].low[i] >> half & 1) << b;
				sieve->high[i][half] |= (sieve->buckets[b].high[i] >> half & 1)
							<< b;
			}
		}
		for (size_t byte = 0; byte < 256; byte++) {
			uint32_t buckets = sieve->low[i][byte & 15] & sieve->high[i][byte >> 4];
			sieve->by_byte[byte] |= buckets << 8 * i;
		}
	}
}

/* One word of marks. Byte i of alive holds the buckets that the last i + 1 bytes fit. */
static uint64_t mark_portably(const struct sieve *sieve, struct span text)
{
	uint64_t marks = 0;
	uint32_t alive = 0;

	for (size_t i = 0; i < text.len; i++) {
		alive = (alive << 8 | 0xff) & sieve->by_byte[(uint8_t)text.ptr[i]];
		if (alive >> 8 * LOOKAHEAD)
			marks |= UINT64_C(1) << ((i - LOOKAHEAD) & 63);
	}
	return marks;
}

#ifdef __x86_64__
#define AVX2 __attribute__((target("avx2")))

AVX2 static inline __m256i look_up(const uint8_t table[16], __m256i halves)
{
	return _mm256_shuffle_epi8(
		_mm256_broadcastsi128_si256(_mm_loadu_si128((const void *)table)),
		halves & _mm256_set1_epi8(15));
}

AVX2 static inline uint32_t mark_32(const struct sieve *sieve, const char *text)
{
	__m256i alive = _mm256_set1_epi8(-1);

#pragma GCC unroll 4
	for (size_t i = 0; i < SIEVE_WIDTH; i++) {
		__m256i bytes = _mm256_loadu_si256((const void *)(text + i));
		alive &= look_up(sieve->low[i], bytes) &
			 look_up(sieve->high[i], _mm256_srli_epi16(bytes, 4));
	}
	return ~(uint32_t)_mm256_movemask_epi8(_mm256_cmpeq_epi8(alive, _mm256_setzero_si256()));
}

AVX2 static void mark_words(const struct sieve *restrict sieve, const char *text,
			    uint64_t *restrict marks, size_t count)
{
	for (size_t i = 0; i < count; i++, text += 64)
		marks[i] = mark_32(sieve, text) | (uint64_t)mark_32(sieve, text + 32) << 32;
}
#endif

size_t sieve_mark(const struct sieve *sieve, struct span text, uint64_t marks[SIEVE_WORDS])
{
	size_t places = span_head(span_skip(text, LOOKAHEAD), SIEVE_CHUNK).len, done = 0;

#ifdef __x86_64__
	if (__builtin_cpu_supports("avx2")) {
		done = places / 64;
		mark_words(sieve, text.ptr, marks, done);
	}
#endif
	for (; 64 * done < places; done++)
		marks[done] =
			mark_portably(sieve, span_head(span_skip(text, 64 * done), 64 + LOOKAHEAD));
	return done;
}
