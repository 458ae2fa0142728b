#include "policy/code.h"

#define CODE_NAME(name) #name,

const char *code_name(enum code code)
{
	static const char *const names[] = {CODES(CODE_NAME)};

	return names[code];
}
