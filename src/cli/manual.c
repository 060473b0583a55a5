/* `lathe manual`: the manual page, from the tables that --help prints. */
#include <stdio.h>

#include "base/file.h"
#include "cli/command.h"

static const char *escaped(Arena *arena, const char *text) {
    text = replace_all(arena, replace_all(arena, text, "\\", "\\e"), "-", "\\-");
    text = replace_all(arena, replace_all(arena, text, "'", "\\(aq"), "`", "\\(ga");
    return arena_format(arena, "\\&%s", replace_all(arena, text, "\n", "\n\\&"));
}

static void write_option(Text *page, const Option *option) {
    Arena *arena = page->arena;
    Strings names = split(arena, option->names, ' ');
    text_format(page, ".TP\n%s\\fB\\-\\-%s\\fR",
                option->letter ? arena_format(arena, "\\fB\\-%c\\fR, ", option->letter) : "",
                escaped(arena, names.items[0]));
    if (option->value)
        text_format(page, " \\fI%s\\fR", escaped(arena, option->value));
    text_format(page, "\n%s\n", escaped(arena, option->help));

    for (size_t i = 1; i < names.count; i++) {
        text_format(page, "%s\\-\\-%s", i == 1 ? "(also " : "", escaped(arena, names.items[i]));
        text_add(page, i + 1 == names.count ? ")\n" : ",\n");
    }
}

typedef LIST(const OptionTable *) Tables;

static void write_command(Text *page, const CliCommand *command, Tables *written) {
    Arena *arena = page->arena;
    const char *name = command->name ? arena_format(arena, "lathe %s", command->name) : command->second_name;
    text_format(page, ".SH \"%s\"\n\\fB%s\\fR %s\n.PP\n%s\n", name, escaped(arena, name),
                escaped(arena, command->usage), escaped(arena, command->summary));
    if (command->name && command->second_name)
        text_format(page, ".PP\nAlso installed as \\fB%s\\fR.\n", escaped(arena, command->second_name));
    if (command->details)
        text_format(page, ".PP\n.nf\n%s\n.fi\n", escaped(arena, command->details));

    for (const OptionTable *const *table = command->tables; table && *table; table++) {
        bool is_known = false;
        LIST_EACH (known, *written)
            is_known |= *known == *table;

        text_format(page, ".SS \"%s\"\n%s", (*table)->title, is_known ? "As above.\n" : "");
        for (size_t i = 0; !is_known && i < (*table)->count; i++)
            write_option(page, &(*table)->options[i]);
        LIST_PUSH(arena, *written, *table);
    }
}

static int print_manual(Arena *arena, const CommandLine *line, Error *err) {
    static const char *const variables[][2] = {
        {"LATHE_DEVICE", "The default device: an id from lathe devices."},
        {"LATHE_CASE_PATH", "Folders of cases that --kernel-key finds, separated by colons."},
        {"LATHE_PYTHON", "The Python that runs references; python3 by default."},
        {"LATHE_CACHE_MB", "The size limit of the cache in $XDG_CACHE_HOME/lathe; 2048 by default."},
        {"LATHE_COMPILE_MB", "The memory limit of one compiler; 8192 by default."},
        {"LATHE_TRACE", "Set to 1, a program that lathe cc built prints each launch."},
        {"CUDA_HOME", "The CUDA toolkit, if its nvcc is not on PATH."},
        {"NO_COLOR", "Turns colour off."},
    };

    Text page = {.arena = arena};
    Tables written = {0};
    text_add(&page, ".TH LATHE 1 \"\" \"lathe " LATHE_VERSION
                    "\"\n.ad l\n.nh\n.SH NAME\nlathe \\- run, check, time, tune, fuse and port GPU kernels\n"
                    ".SH SYNOPSIS\n.B lathe\n.I COMMAND\n[\\fIOPTION\\fR...]\n");
    for (const CliCommand *const *command = all_commands; *command; command++)
        if ((*command)->summary)
            write_command(&page, *command, &written);

    text_add(&page, ".SH EXIT STATUS\n0: all is well. 1: a check failed. 2: bad input, or no usable device. 3: the "
                    "source did not compile.\n"
                    "4: the launch was refused, faulted or timed out.\n.SH ENVIRONMENT\n");
    for (size_t i = 0; i < COUNT(variables); i++)
        text_format(&page, ".TP\n.B %s\n%s\n", variables[i][0], escaped(arena, variables[i][1]));
    text_add(&page, ".SH SEE ALSO\nThe guides in share/doc/lathe.\n");

    if (line->words.count)
        return file_write_text(line->words.items[0], text_string(&page), err) ? STATUS_OK : (int)err->status;
    fputs(text_string(&page), stdout);
    return STATUS_OK;
}

const CliCommand manual_command = {.name = "manual", .run = print_manual};
