#include "policy/connector.h"

#include <stdarg.h>
#include <stdio.h>

#include "lib/text.h"

bool refuse(struct refusal *refusal, enum code code, const char *format, ...)
{
	char detail[DETAIL_SIZE + 4];
	va_list values;

	va_start(values, format);
	vsnprintf(detail, sizeof(detail), format, values);
	va_end(values);
	refusal->code = code;
	SET_TEXT(refusal->detail, detail);
	return false;
}
