/* A command: flags in, text and an exit code out. Each file of this folder defines one or two. */
#ifndef LATHE_CLI_COMMAND_H
#define LATHE_CLI_COMMAND_H

#include "cli/options.h"
#include "cli/terminal.h"

typedef struct {
    const char *name;                 /* after `lathe`; NULL if it only has a second name */
    const char *second_name;          /* a program name that runs it, such as "cocl"; or NULL */
    const char *usage;                /* what follows the name */
    const char *summary;              /* one line; NULL for the roles of Lathe's own child processes */
    const char *details;              /* more for --help, such as examples; or NULL */
    const OptionTable *const *tables; /* ends with NULL */
    /* For a command with another tool's syntax: every argument arrives as a word, and the tables only describe. */
    bool parses_itself;
    /* Returns the exit code. If it leaves a message in `err` and the code is not 0, the message is printed. */
    int (*run)(Arena *arena, const CommandLine *line, Error *err);
} CliCommand;

/* Every command, ending with NULL. */
extern const CliCommand *const all_commands[];
/* These give NULL where there is none. */
const CliCommand *command_named(const char *name);
const CliCommand *command_of_program(const char *path);
/* Those that --help lists. */
Strings command_names(Arena *arena);

/* From now on Ctrl-C and its kin end the children and remove the scratch folders before they end this process. */
void tidy_on_signals(void);
void command_print_help(const CliCommand *command);

#endif
