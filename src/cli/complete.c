/* `lathe complete PROGRAM WORD...`: what the last word could be, one candidate a line, for the shells' completion. With
 * no candidate the shell offers files. Kernel and parameter names come from `lathe inspect`, whose work is cached. */
#include <stdio.h>
#include <string.h>

#include "base/json.h"
#include "base/process.h"
#include "cli/command.h"

enum { INSPECT_SECONDS = 10 };

static const CliCommand *find_command(Strings words, size_t *first_argument) {
    for (const CliCommand *const *command = all_commands; *command; command++) {
        *first_argument = equal(path_name(words.items[0]), (*command)->second_name) ? 1 : 2;
        if (*first_argument == 1 ||
            (words.count > 2 && equal(path_name(words.items[0]), "lathe") && equal(words.items[1], (*command)->name)))
            return *command;
    }
    return NULL;
}

static const Option *find_option(Arena *arena, const CliCommand *command, const char *word) {
    CommandLine line;
    Error ignored;
    char *argv[] = {"", (char *)word, "", NULL};
    return options_parse(arena, command->tables, 3, argv, &line, &ignored) && line.options.count && !line.words.count
               ? line.options.items[line.options.count - 1].option
               : NULL;
}

static Strings inspected_names(Arena *arena, const CliCommand *command, Strings words, size_t first,
                               bool wants_kernels) {
    Command inspect = {.timeout_seconds = INSPECT_SECONDS};
    STRINGS_ADD(arena, &inspect.argv, install_path(arena, "bin/lathe"), "inspect", "--json", "-");
    for (size_t i = first; i + 2 < words.count; i++) {
        const char *word = words.items[i];
        const Option *option = word[0] == '-' ? find_option(arena, command, word) : NULL;
        int letter = option ? option->letter : 0;
        if (letter == 'D' || letter == 'I' || (letter == 'k' && !wants_kernels))
            STRINGS_ADD(arena, &inspect.argv, arena_format(arena, "-%c", letter), words.items[i + 1]);
        else if (letter == 's' || starts_with(word, "-D") || starts_with(word, "-I") ||
                 (word[0] != '-' && file_exists(word)))
            LIST_PUSH(arena, inspect.argv, letter == 's' ? words.items[i + 1] : word);
        i += option != NULL;
    }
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
            LIST_PUSH(arena, names, json_get_string(parameter, "name"));
    }
    return names;
}

static Strings value_candidates(Arena *arena, const CliCommand *command, const Option *option, Strings words,
                                size_t first) {
    if (option->letter == 'k')
        return inspected_names(arena, command, words, first, true);
    if (strchr(option->value, '|'))
        return split(arena, option->value, '|');
    bool takes_value = starts_with(option->value, "NAME=") && !starts_with(option->names, "let") &&
                       !starts_with(option->names, "param");
    if (!takes_value && !starts_with(option->names, "print") && !starts_with(option->names, "sweep"))
        return (Strings){0};
    Strings names = inspected_names(arena, command, words, first, false);
    LIST_EACH (name, names)
        *name = *name && takes_value ? arena_format(arena, "%s=", *name) : *name;
    return names;
}

static Strings candidates_for(Arena *arena, Strings words) {
    size_t first;
    const CliCommand *command = find_command(words, &first);
    Strings candidates = {0};
    for (const CliCommand *const *each = all_commands; !command && words.count == 2 && *each; each++)
        if ((*each)->name && (*each)->summary)
            LIST_PUSH(arena, candidates, (*each)->name);
    if (!command)
        return candidates;
    const Option *pending = words.count > first + 1 && !command->parses_itself
                                ? find_option(arena, command, words.items[words.count - 2])
                                : NULL;
    if (pending)
        return value_candidates(arena, command, pending, words, first);
    for (const OptionTable *const *table = command->tables; words.items[words.count - 1][0] == '-' && table && *table;
         table++)
        for (size_t i = 0; i < (*table)->count; i++)
            LIST_PUSH(arena, candidates, option_name(arena, &(*table)->options[i]));
    return candidates;
}

static int complete(Arena *arena, const CommandLine *line, Error *err) {
    (void)err;
    Strings candidates = line->words.count > 1 ? candidates_for(arena, line->words) : (Strings){0}, shown = {0};
    LIST_EACH (candidate, candidates)
        if (*candidate && starts_with(*candidate, line->words.items[line->words.count - 1]) &&
            !strings_contain(shown, *candidate)) {
            LIST_PUSH(arena, shown, *candidate);
            puts(*candidate);
        }
    return STATUS_OK;
}

const CliCommand complete_command = {.name = "complete", .parses_itself = true, .run = complete};
