/* getopt_long is not used: it accepts abbreviations, which a later release's new option would make ambiguous. */
#include "cli/options.h"

#include <ctype.h>
#include <string.h>

#include "base/expr.h"

const char *option_name(Arena *arena, const Option *option) {
    return arena_format(arena, "--%.*s", (int)strcspn(option->names, " "), option->names);
}

/* Suggests an option: the closest spelling, or else the first name with this prefix. */
static const char *nearest_option(const char *name, Strings known) {
    const char *nearest = nearest_name(name, known);
    if (nearest || strlen(name) <= 2)
        return nearest;

    LIST_EACH (candidate, known)
        if (starts_with(*candidate, name))
            return *candidate;
    return NULL;
}

/* nvcc's users write these with one dash, which would make them -a, -s and -l with a value attached. */
static bool is_nvcc_spelling(const char *word) {
    return equal(word, "-arch") || starts_with(word, "-arch=sm_") || equal(word, "-std") ||
           starts_with(word, "-std=c++") || equal(word, "-lineinfo");
}

/* Finds an option by its long name, or by its letter where the name is NULL. */
static const Option *find(Arena *arena, const OptionTable *const *tables, const char *name, char letter, Error *err) {
    Strings known = {0};
    for (; tables && *tables; tables++)
        for (const Option *option = (*tables)->options; option < (*tables)->options + (*tables)->count; option++) {
            Strings spellings = name ? split(arena, option->names, ' ') : (Strings){0};
            if (name ? strings_contain(spellings, name) : option->letter == letter)
                return option;
            strings_add_all(arena, &known, spellings);
        }

    const char *nearest = name ? nearest_option(name, known) : NULL;
    const char *typed = name ? arena_format(arena, "--%s", name) : arena_format(arena, "-%c", letter);
    if (nearest)
        fail(err, STATUS_BAD_INPUT, "unknown option %s; did you mean --%s?", typed, nearest);
    else
        fail(err, STATUS_BAD_INPUT, "unknown option %s; --help lists the options%s", typed,
             strings_contain(known, "compile-option") ? ", and -O hands one to the compiler" : "");
    return NULL;
}

/* `attached` is the value that was typed in the same word. Otherwise a value is the next word, at **next. */
static bool take(Arena *arena, CommandLine *line, const Option *option, const char *attached, char ***next,
                 Error *err) {
    const char *value = attached;
    if (option->value) {
        if (!value && !**next)
            return fail(err, STATUS_BAD_INPUT, "%s needs a value: %s", option_name(arena, option), option->value);
        if (!value)
            value = *(*next)++;
    } else if (!value || strings_contain(split(arena, "true True t T 1", ' '), value)) {
        value = "true";
    } else if (strings_contain(split(arena, "false False f F 0", ' '), value)) {
        value = "false";
    } else {
        return fail(err, STATUS_BAD_INPUT, "%s is a switch: it takes true or false, not '%s'",
                    option_name(arena, option), value);
    }

    LIST_PUSH(arena, line->options, (GivenOption){option, value});
    return true;
}

/* Several switches may share one dash. The first letter that takes a value takes the rest of the word as that. */
static bool take_letters(Arena *arena, const OptionTable *const *tables, CommandLine *line, const char *letters,
                         char ***next, Error *err) {
    for (const char *letter = letters; *letter; letter++) {
        const Option *option = find(arena, tables, NULL, *letter, err);
        if (!option)
            return false;

        if (option->value)
            return take(arena, line, option, letter[1] ? letter + 1 : NULL, next, err);
        if (!take(arena, line, option, NULL, next, err))
            return false;
    }
    return true;
}

bool options_parse(Arena *arena, const OptionTable *const *tables, int argc, char **argv, CommandLine *line,
                   Error *err) {
    *line = (CommandLine){0};
    bool only_words = false;

    for (char **next = argv + 1; next < argv + argc;) {
        const char *word = *next++;
        if (only_words || word[0] != '-' || !word[1] || isdigit((unsigned char)word[1])) {
            LIST_PUSH(arena, line->words, word);
        } else if (equal(word, "--")) {
            only_words = line->has_separator = true;
            line->separator_at = line->words.count;
        } else if (equal(word, "--help") || equal(word, "-h")) {
            line->wants_help = true;
        } else if (word[1] == '-' || is_nvcc_spelling(word)) {
            const char *name = word + (word[1] == '-' ? 2 : 1), *end = strchrnul(word, '=');
            const Option *option = find(arena, tables, arena_copy(arena, name, (size_t)(end - name)), 0, err);
            if (!option || !take(arena, line, option, *end ? end + 1 : NULL, &next, err))
                return false;
        } else if (!take_letters(arena, tables, line, word + 1, &next, err)) {
            return false;
        }
    }
    return true;
}

static const GivenOption *last_given(const CommandLine *line, int id) {
    const GivenOption *last = NULL;
    LIST_EACH (given, line->options)
        if (given->option->id == id)
            last = given;
    return last;
}

const char *option_value(const CommandLine *line, int id) {
    const GivenOption *given = last_given(line, id);
    return given ? given->value : NULL;
}

bool option_is_on(const CommandLine *line, int id) {
    return equal(option_value(line, id), "true");
}

Strings option_values(Arena *arena, const CommandLine *line, int id) {
    Strings values = {0};
    LIST_EACH (given, line->options)
        if (given->option->id == id)
            LIST_PUSH(arena, values, given->value);
    return values;
}

static bool blame(const Option *option, Error *err) {
    return error_context(err, "--%.*s", (int)strcspn(option->names, " "), option->names);
}

bool option_count(const CommandLine *line, int id, uint64_t *count, Error *err) {
    const GivenOption *given = last_given(line, id);
    return !given || expr_count(given->value, NULL, count, err) || blame(given->option, err);
}

bool option_number(const CommandLine *line, int id, double *number, Error *err) {
    const GivenOption *given = last_given(line, id);
    Number value = number_real(*number);
    if (given && !expr_value(given->value, NULL, &value, err))
        return blame(given->option, err);
    *number = number_as_double(value);
    return true;
}

void options_describe(Text *text, const OptionTable *const *tables) {
    enum { HELP_COLUMN = 32 };
    for (; tables && *tables; tables++) {
        text_format(text, "\n%s:\n", (*tables)->title);
        for (const Option *option = (*tables)->options; option < (*tables)->options + (*tables)->count; option++) {
            const char *letter = option->letter ? arena_format(text->arena, "-%c,", option->letter) : "";
            const char *left = arena_format(text->arena, "  %3s %s%s%s", letter, option_name(text->arena, option),
                                            option->value ? " " : "", option->value ? option->value : "");
            if (strlen(left) >= HELP_COLUMN)
                text_format(text, "%s\n%*s%s\n", left, HELP_COLUMN, "", option->help);
            else
                text_format(text, "%-*s%s\n", HELP_COLUMN, left, option->help);
        }
    }
}
