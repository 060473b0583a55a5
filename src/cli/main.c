/* Picks the command, by the program's name or by its first argument, and renders its error. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "cli/command.h"

static const char *program_name = "lathe";

bool use_colour(int descriptor) {
    const char *no_colour = getenv("NO_COLOR");
    return isatty(descriptor) && !(no_colour && *no_colour) && !equal(getenv("TERM"), "dumb");
}

void show_progress(const char *format, ...) {
    if (!isatty(STDERR_FILENO) || equal(getenv("TERM"), "dumb"))
        return;
    va_list args;
    va_start(args, format);
    fputs("\r\033[K", stderr);
    vfprintf(stderr, format, args);
    va_end(args);
}

static void print_label(const char *label, int colour) {
    fflush(stdout);
    show_progress("%s", "");
    if (use_colour(STDERR_FILENO))
        fprintf(stderr, "%s: \033[1;%dm%s:\033[0m ", program_name, colour, label);
    else
        fprintf(stderr, "%s: %s: ", program_name, label);
}

void warn(const char *format, ...) {
    print_label("warning", 33);
    va_list args;
    va_start(args, format);
    vfprintf(stderr, format, args);
    va_end(args);
    fputc('\n', stderr);
}

void print_error(const Error *err) {
    print_label("error", 31);
    fprintf(stderr, "%s%s", err->message, ends_with(err->message, "\n") ? "" : "\n");
}

void command_print_help(const CliCommand *command) {
    Arena arena = {0};
    Text text = {.arena = &arena};
    bool by_second_name = equal(program_name, command->second_name);
    text_format(&text, "Usage: %s%s %s\n\n%s\n", by_second_name ? "" : "lathe ",
                by_second_name ? program_name : command->name, command->usage, command->summary);
    options_describe(&text, command->tables);
    if (command->details)
        text_format(&text, "\n%s\n", command->details);
    fputs(text_string(&text), stdout);
    arena_free(&arena);
}

static void print_overview(FILE *stream) {
    fputs("Usage: lathe COMMAND [OPTION...]\n\nA workbench for people who write GPU kernels.\n\nCommands:\n", stream);
    for (const CliCommand *const *command = all_commands; *command; command++)
        if ((*command)->name && (*command)->summary)
            fprintf(stream, "  %-12s%s\n", (*command)->name, (*command)->summary);
    fputs("\n`lathe COMMAND --help` lists a command's options.\n", stream);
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

static int dispatch(Arena *arena, int argc, char **argv, Error *err) {
    for (const CliCommand *const *command = all_commands; *command; command++)
        if (equal(path_name(argv[0]), (*command)->second_name)) {
            program_name = (*command)->second_name;
            return invoke(arena, *command, argc, argv, err);
        }
    if (argc < 2 || equal(argv[1], "--help") || equal(argv[1], "-h") || equal(argv[1], "help")) {
        print_overview(argc < 2 ? stderr : stdout);
        return argc < 2 ? STATUS_BAD_INPUT : STATUS_OK;
    }
    if (equal(argv[1], "--version")) {
        puts("lathe " LATHE_VERSION);
        return STATUS_OK;
    }
    Strings names = {0};
    for (const CliCommand *const *command = all_commands; *command; command++) {
        if (equal(argv[1], (*command)->name))
            return invoke(arena, *command, argc - 1, argv + 1, err);
        if ((*command)->name && (*command)->summary)
            LIST_PUSH(arena, names, (*command)->name);
    }
    fail(err, STATUS_BAD_INPUT, "unknown command '%s'%s", argv[1], suggestion(arena, argv[1], names));
    return STATUS_BAD_INPUT;
}

int main(int argc, char **argv) {
    Arena arena = {0};
    Error err = {0};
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
