/* Picks the command, by the program's name or by its first argument, and renders its error. */
#include <stdio.h>

#include "base/file.h"
#include "base/json.h"
#include "cli/command.h"

void command_print_help(const CliCommand *command) {
    Arena arena = {0};
    Text text = {.arena = &arena};
    bool by_second_name = equal(program_name, command->second_name);
    const char *name = by_second_name ? program_name : arena_format(&arena, "lathe %s", command->name);
    text_format(&text, "Usage: %s %s\n\n%s\n", name, command->usage, command->summary);

    options_describe(&text, command->tables);
    if (command->details)
        text_format(&text, "\n%s\n", command->details);
    fputs(text_string(&text), stdout);
    arena_free(&arena);
}

static void print_overview(Arena *arena, FILE *stream) {
    fputs("Usage: lathe COMMAND [OPTION...]\n\nA workbench for people who write GPU kernels.\n\nCommands:\n", stream);
    Strings names = command_names(arena);
    LIST_EACH (name, names)
        fprintf(stream, "  %-12s%s\n", *name, command_named(*name)->summary);
    fputs("\n`lathe COMMAND --help` lists a command's options, and `lathe --version` gives the release.\n", stream);
}

static int invoke(Arena *arena, const CliCommand *command, int argc, char **argv, Error *err) {
    CommandLine line = {0};
    if (command->summary)
        tidy_on_signals();

    if (command->parses_itself) {
        strings_add_array(arena, &line.words, (const char *const *)argv + 1, (size_t)argc - 1);
        line.wants_help = argc == 2 && equal(argv[1], "--help");
    } else if (!options_parse(arena, command->tables, argc, argv, &line, err)) {
        return STATUS_BAD_INPUT;
    }

    if (!line.wants_help || !command->summary)
        return command->run(arena, &line, err);
    command_print_help(command);
    return STATUS_OK;
}

static bool is_one_of(Arena *arena, const char *word, const char *spellings) {
    return strings_contain(split(arena, spellings, ' '), word);
}

static int print_version(void) {
    puts("lathe " LATHE_VERSION);
    return STATUS_OK;
}

static int dispatch(Arena *arena, int argc, char **argv, Error *err) {
    const CliCommand *command = command_of_program(argv[0]);
    if (command) {
        program_name = command->second_name;
        /* Makefiles read `cocl --version`, which answers as nvcc does. */
        bool wants_version = argc == 2 && equal(argv[1], "--version") && !equal(command->name, "cc");
        return wants_version ? print_version() : invoke(arena, command, argc, argv, err);
    }

    if (argc < 2) {
        print_overview(arena, stderr);
        return STATUS_BAD_INPUT;
    }

    if (is_one_of(arena, argv[1], "--version -V -v version"))
        return print_version();
    if (is_one_of(arena, argv[1], "--help -h help")) {
        if (argc > 2 && strings_contain(command_names(arena), argv[2]))
            command_print_help(command_named(argv[2]));
        else
            print_overview(arena, stdout);
        return STATUS_OK;
    }

    command = command_named(argv[1]);
    if (command)
        return invoke(arena, command, argc - 1, argv + 1, err);
    fail(err, STATUS_BAD_INPUT, "unknown command '%s'%s", argv[1],
         file_exists(argv[1]) ? arena_format(arena, "; `lathe run %s` runs that", argv[1])
                              : suggestion(arena, argv[1], command_names(arena)));
    return STATUS_BAD_INPUT;
}

static void exit_for_lack_of_memory(void) {
    fputs("lathe: error: out of memory\n", stderr);
    _Exit(STATUS_BAD_INPUT);
}

int main(int argc, char **argv) {
    Arena arena = {0};
    Error err = {0};
    on_exhaustion = exit_for_lack_of_memory;
    json_set_alloc_funcs(must_allocate, free); /* jansson would go on without the value */

    int exit_code = dispatch(&arena, argc, argv, &err);
    if ((fflush(stdout) || ferror(stdout)) && exit_code == STATUS_OK) {
        fail_errno(&err, "cannot write to standard output");
        exit_code = STATUS_BAD_INPUT;
    }

    if (exit_code != STATUS_OK && err.message[0])
        print_error(&err);
    arena_free(&arena);
    return exit_code;
}
