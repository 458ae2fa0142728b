/* What libFuzzer calls. FUZZ in the environment names the harness. */
#include <stdlib.h>

#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t count);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t count)
{
	static harness *run;

	if (!run)
		run = harness_named(getenv("FUZZ"));
	run((struct span){(const char *)bytes, count});
	return 0;
}
