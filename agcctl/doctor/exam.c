#include "agcctl/doctor/exam.h"

#include <stdarg.h>
#include <stdio.h>

#include "agcctl/cli/output.h"
#include "agcctl/cli/quoting.h"
#include "lib/jspan.h"

static const struct {
	const char *word;
	enum tone tone;
} healths[] = {
	[HEALTH_PROBLEM] = {"problem", TONE_BAD},
	[HEALTH_NOTE] = {"note", TONE_WARY},
	[HEALTH_OK] = {"ok", TONE_PLAIN},
};

void exam_free(struct exam *exam)
{
	strings_free(&exam->texts);
	buf_free(&exam->objects);
}

static void add_object(struct exam *exam, enum health health, const char *mend, const char *text)
{
	struct buf *out = &exam->objects;

	jspan_add_comma(out);
	buf_printf(out, "{\"id\":\"%zu\"", exam->findings);
	jspan_add_text_member(out, "topic", exam->topic);
	jspan_add_text_member(out, "state", healths[health].word);
	jspan_add_text_member(out, "text", text);
	jspan_add_text_member(out, "mend", mend);
	buf_add_char(out, '}');
}

/* Printed at once, since the next server may take a while to start. */
void found(struct exam *exam, enum health health, const char *mend, const char *format, ...)
{
	AUTO_FREE char *text = NULL;
	va_list values;

	va_start(values, format);
	if (vasprintf(&text, format, values) < 0)
		fatal("out of memory");
	va_end(values);
	exam->findings++;
	exam->problems += health == HEALTH_PROBLEM;
	if (exam->invocation->json) {
		add_object(exam, health, mend, text);
		return;
	}
	say_in(healths[health].tone, "%-9s%-12s%s", healths[health].word, exam->topic, text);
	if (mend)
		say_in(TONE_STRONG, "%-21sRun: %s", "", mend);
	fflush(stdout);
}

const char *lend(struct exam *exam, char *text)
{
	strings_add(&exam->texts, text);
	return text;
}

const char *shell_word(struct exam *exam, const char *text)
{
	AUTO_BUF struct buf word = {0};

	shell_add_word(&word, text);
	return lend(exam, xstrdup(buf_text(&word)));
}

const char *mend_by_agcctl(struct exam *exam, const char *command, const char *operand)
{
	static const char *const kept[] = {"home", "config"};
	AUTO_BUF struct buf line = {0};

	buf_printf(&line, "agcctl %s", command);
	if (operand)
		buf_printf(&line, " %s", shell_word(exam, operand));
	for (size_t i = 0; i < COUNT(kept); i++) {
		const char *value = flag_value(exam->invocation, kept[i]);
		if (value)
			buf_printf(&line, " --%s %s", kept[i], shell_word(exam, value));
	}
	return lend(exam, xstrdup(buf_text(&line)));
}

const char *mend_by_editing(struct exam *exam, const char *path)
{
	return lend(exam, xasprintf("${EDITOR:-vi} %s", shell_word(exam, path)));
}

const char *mend_policy(struct exam *exam)
{
	const char *edit = mend_by_editing(exam, exam->invocation->config_path);

	if (!exam->live || !exam->live->is_signed)
		return edit;
	return lend(exam, xasprintf("%s && %s", edit, mend_by_agcctl(exam, "apply", NULL)));
}
