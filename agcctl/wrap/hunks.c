#include "agcctl/wrap/hunks.h"

#include <string.h>

#include "agcctl/output.h"
#include "agcctl/render.h"

#define CONTEXT ((size_t)2)
#define LONGEST_HUNK 400

static struct strings from(struct strings lines, size_t first)
{
	return (struct strings){lines.items + first, lines.count - first};
}

static size_t count_common(struct strings a, struct strings b, size_t most)
{
	size_t count = 0;

	while (count < most && count < a.count && count < b.count &&
	       strcmp(a.items[count], b.items[count]) == 0)
		count++;
	return count;
}

/* Cuts both short where they agree again, some way past start. */
static void end_hunk(struct strings *a, struct strings *b, size_t start)
{
	for (size_t length = 1; length < LONGEST_HUNK; length++) {
		for (size_t i = start, j = start + length; i <= start + length; i++, j--) {
			if (i < a->count && j < b->count &&
			    count_common(from(*a, i), from(*b, j), 2 * CONTEXT) == 2 * CONTEXT) {
				a->count = i + CONTEXT;
				b->count = j + CONTEXT;
				return;
			}
		}
	}
}

void say_hunks(const struct strings *before, const struct strings *after)
{
	for (struct strings a = *before, b = *after;;) {
		size_t common = count_common(a, b, SIZE_MAX);

		if (common == a.count && common == b.count)
			return;
		if (common > CONTEXT) {
			say("  ...");
			a = from(a, common - CONTEXT);
			b = from(b, common - CONTEXT);
			common = CONTEXT;
		}
		struct strings old = a, new = b;

		end_hunk(&old, &new, common);
		say_difference(&old, &new);
		if (old.count == a.count)
			return;
		a = from(a, old.count);
		b = from(b, new.count);
	}
}
