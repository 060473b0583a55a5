/* `lathe complete PROGRAM WORD...`: what the last word could be, one candidate a line, for the shells' completion. With
 * no candidate the shell offers files. Kernel and parameter names come from `lathe inspect`, whose work is cached. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "base/process.h"
#include "cli/bench_options.h"

enum { INSPECT_SECONDS = 10 };

/* The option that a word names, if its value is to follow as a word of its own. */
static const Option *find_option(Arena *arena, const CliCommand *command, const char *word) {
    CommandLine line;
    Error ignored;
    char *argv[] = {"", (char *)word, "", NULL};
    if (!options_parse(arena, command->tables, 3, argv, &line, &ignored) || !line.options.count || line.words.count)
        return NULL;
    return line.options.items[line.options.count - 1].option;
}

/* The words that bear on what the file holds: the first file, and the flags -s, -D, -I and perhaps -k. */
static Strings source_words(Arena *arena, const CliCommand *command, Strings words, bool keeps_kernel) {
    Strings kept = {0};
    bool has_file = false;
    const char *kept_letters = keeps_kernel ? "sDIk" : "sDI";

    for (size_t i = 0; i < words.count; i++) {
        const char *word = words.items[i];
        const Option *option = word[0] == '-' ? find_option(arena, command, word) : NULL;
        bool is_kept_flag = option && option->letter && strchr(kept_letters, option->letter);
        if (is_kept_flag && i + 1 < words.count) {
            STRINGS_ADD(arena, &kept, arena_format(arena, "-%c", option->letter), words.items[i + 1]);
        } else if (!option && (starts_with(word, "-D") || starts_with(word, "-I"))) {
            LIST_PUSH(arena, kept, word);
        } else if (!has_file && file_exists(word)) {
            LIST_PUSH(arena, kept, word);
            has_file = true;
        }
        i += option != NULL;
    }
    return kept;
}

static Strings inspected_names(Arena *arena, const CliCommand *command, Strings words, bool wants_kernels) {
    Command inspect = {.timeout_seconds = INSPECT_SECONDS};
    STRINGS_ADD(arena, &inspect.argv, install_path(arena, "bin/lathe"), "inspect", "--json", "-");
    strings_add_all(arena, &inspect.argv, source_words(arena, command, words, !wants_kernels));

    Strings names = {0};
    Outcome outcome;
    Error ignored;
    if (!process_run(arena, &inspect, &outcome, &ignored))
        return names;

    size_t index, inner;
    const json_t *report = json_keep(arena, json_loads(outcome.output.data, 0, NULL)), *kernel, *parameter;
    json_array_foreach (json_object_get(report, "kernels"), index, kernel) {
        if (wants_kernels)
            LIST_PUSH(arena, names, json_get_string(kernel, "name"));
        json_array_foreach (wants_kernels ? NULL : json_object_get(kernel, "parameters"), inner, parameter)
            if (json_get_string(parameter, "name"))
                LIST_PUSH(arena, names, json_get_string(parameter, "name"));
    }
    return names;
}

static Strings surrounded(Arena *arena, const char *typed, size_t prefix_length, Strings names, const char *suffix) {
    LIST_EACH (name, names)
        *name = arena_format(arena, "%.*s%s%s", (int)prefix_length, typed, *name, suffix);
    return names;
}

/* `typed` is as much of the option's value as there is. */
static Strings value_candidates(Arena *arena, const CliCommand *command, const Option *option, Strings words,
                                const char *typed) {
    if (option->letter == 'k')
        return inspected_names(arena, command, words, true);
    if (strchr(option->value, '|'))
        return split(arena, option->value, '|');

    const char *name = option_name(arena, option), *item = strrchr(typed, ',') ? strrchr(typed, ',') + 1 : typed;
    bool takes_value = starts_with(option->value, "NAME=") && !equal(name, "--let") && !equal(name, "--param");
    if (strchr(item, '=') || !(takes_value || equal(name, "--print") || equal(name, "--sweep")))
        return (Strings){0};
    return surrounded(arena, typed, (size_t)(item - typed), inspected_names(arena, command, words, false),
                      takes_value ? "=" : "");
}

static Strings option_candidates(Arena *arena, const CliCommand *command) {
    Strings names = {0};
    for (const OptionTable *const *table = command->tables; table && *table; table++)
        for (size_t i = 0; i < (*table)->count; i++)
            LIST_PUSH(arena, names, option_name(arena, &(*table)->options[i]));
    LIST_PUSH(arena, names, "--help");
    return names;
}

/* A second name of `lathe bench` is that of its suite. */
static Strings suite_candidates(Arena *arena, const CliCommand *command, Strings words) {
    if (command->name && !words.count)
        return shipped_suite_names(arena);

    Strings names = {0};
    Suite suite;
    Error ignored;
    if (suite_read(arena, command->name ? words.items[0] : shipped_suite(arena, command->second_name), &suite,
                   &ignored))
        LIST_EACH (kernel, suite.kernels)
            LIST_PUSH(arena, names, (*kernel)->name);
    return names;
}

/* `words` are the command's arguments before the one that is being typed. */
static Strings argument_candidates(Arena *arena, const CliCommand *command, Strings words, const char *typed) {
    if (strings_contain(words, "--"))
        return (Strings){0};

    const Option *option = words.count ? find_option(arena, command, words.items[words.count - 1]) : NULL;
    if (option && !command->parses_itself)
        return value_candidates(arena, command, option, words, typed);

    size_t name_length = strcspn(typed, "=");
    bool has_attached_value = typed[0] == '-' && typed[name_length];
    option = has_attached_value ? find_option(arena, command, arena_copy(arena, typed, name_length)) : NULL;
    if (option)
        return surrounded(arena, typed, name_length + 1,
                          value_candidates(arena, command, option, words, typed + name_length + 1), "");
    if (typed[0] == '-')
        return option_candidates(arena, command);
    return command->tables == bench_tables ? suite_candidates(arena, command, words) : (Strings){0};
}

static Strings candidates_for(Arena *arena, Strings words) {
    const char *typed = words.items[--words.count], *home = getenv("HOME");
    LIST_EACH (word, words)
        if (home && starts_with(*word, "~/"))
            *word = path_join(arena, home, *word + 2);

    size_t first = 1;
    const CliCommand *command = command_of_program(words.items[0]);
    if (!command && words.count > 1)
        command = command_named(words.items[first++]);
    if (command)
        return argument_candidates(arena, command, (Strings){words.items + first, words.count - first}, typed);

    if (words.count > 1 && !equal(words.items[words.count - 1], "help"))
        return (Strings){0};
    return typed[0] == '-' ? split(arena, "--help --version", ' ') : command_names(arena);
}

static int complete(Arena *arena, const CommandLine *line, Error *err) {
    (void)err;
    Strings candidates = line->words.count > 1 ? candidates_for(arena, line->words) : (Strings){0}, shown = {0};
    LIST_EACH (candidate, candidates)
        if (starts_with(*candidate, line->words.items[line->words.count - 1]) && !strings_contain(shown, *candidate)) {
            LIST_PUSH(arena, shown, *candidate);
            puts(*candidate);
        }
    return STATUS_OK;
}

const CliCommand complete_command = {.name = "complete", .parses_itself = true, .run = complete};
