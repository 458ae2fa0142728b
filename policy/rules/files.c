/* Which words of a command are files that it opens. An unknown program may open any. */
#include "policy/rules/command.h"

/* These look at names at most, or use a file without showing it. */
#define OPEN_NOTHING                                                                               \
	"echo printf ls stat file test [ [[ touch chmod chown mkdir cd pushd basename dirname "    \
	"realpath readlink which find du export function ssh-add"
#define START_WITH_A_PATTERN "grep egrep fgrep rg ag sed awk jq yq"
#define OPTIONS_WITHOUT_A_FILE                                                                     \
	"--message --title --body --grep --exclude --exclude-dir --ignore --env-file --regexp"

void word_paths(const struct command *command, const struct word *word, file_visitor *visit,
		void *context)
{
	struct span text = word->text;

	if (command->kind <= COMMAND_REDIRECT && text.len && text.ptr[0] != '-')
		visit(context, command, text, word->is_glob);
	if (text.len > 2 && text.ptr[0] == '-' && strchr("/~", text.ptr[2]))
		visit(context, command, span_skip(text, 2), word->is_glob);
	for (int cuts = 0; cuts < 3; cuts++) {
		size_t before = strcspn(text.ptr, "=@: \n");

		if (before + 1 >= text.len || !strchr("=@:", text.ptr[before]) ||
		    span_starts(span_skip(text, before), SPAN("://")))
			return;
		if (text.ptr[before] == ':' && before)
			visit(context, command, span_head(text, before), word->is_glob);
		text = span_skip(text, before + 1);
		visit(context, command, text, word->is_glob);
	}
}

static bool ends_with_letter(struct span option, const char *letters)
{
	return option.len > 1 && option.ptr[0] == '-' && option.ptr[1] != '-' &&
	       strchr(letters, option.ptr[option.len - 1]);
}

/* Whether what the option takes is text, or a key that is only used. */
static bool takes_no_file(struct span program, struct span option)
{
	if (is_among(option, OPTIONS_WITHOUT_A_FILE))
		return true;
	if (is_among(program, "grep egrep fgrep rg"))
		return ends_with_letter(option, "eABCm");
	if (is_among(program, "scp sftp ssh ssh-copy-id"))
		return span_is(option, "-i");
	return span_is(program, "git") && ends_with_letter(option, "m");
}

static bool has_word_among(const struct command *command, const char *list)
{
	for (size_t i = 1; i < command->count; i++)
		if (is_among(command->words[i].text, list))
			return true;
	return false;
}

static bool names_its_pattern(const struct command *command)
{
	for (size_t i = 1; i < command->count; i++) {
		struct span word = command->words[i].text;

		if (span_starts(word, SPAN("--regexp")) || span_starts(word, SPAN("--file=")) ||
		    span_starts(word, SPAN("--expression")) || span_is(word, "--file") ||
		    (span_starts(word, SPAN("-")) && word.ptr[1] != '-' && strpbrk(word.ptr, "ef")))
			return !is_among(command_program(command), "jq yq");
	}
	return false;
}

/* As in cp .env.example .env, which is how such a file comes to be. */
static bool copies_template(const struct command *command)
{
	if (!span_is(command_program(command), "cp") || command->count < 3)
		return false;
	struct span source = command->words[command->count - 2].text;
	const char *dot = memrchr(source.ptr, '.', source.len);
	return dot && is_among(span_of(dot), ".example .sample .template .dist");
}

static bool opens_nothing(const struct command *command)
{
	struct span program = command_program(command);

	if (span_is(program, "git") && command->count > 1)
		return is_among(command->words[1].text, "check-ignore ls-files status") ||
		       (span_is(command->words[1].text, "rm") &&
			has_word_among(command, "--cached"));
	return command->kind > COMMAND_REDIRECT || command->wraps ||
	       is_among(program, OPEN_NOTHING);
}

void command_files(const struct command *command, file_visitor *visit, void *context)
{
	if (opens_nothing(command))
		return;
	struct span program = command_program(command);
	bool pattern_is_due =
		is_among(program, START_WITH_A_PATTERN) && !names_its_pattern(command);
	size_t end = command->count - copies_template(command);

	for (size_t i = 1; i < end; i++) {
		struct span word = command->words[i].text;
		struct span option = span_head(word, strcspn(word.ptr, "="));

		if (takes_no_file(program, option))
			i += option.len == word.len;
		else if (pattern_is_due && !span_starts(word, SPAN("-")))
			pattern_is_due = false;
		else
			word_paths(command, &command->words[i], visit, context);
	}
}
