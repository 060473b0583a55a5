/* Command lines as tables. One table drives parsing, --help, the manual page and shell completion. */
#ifndef LATHE_CLI_OPTIONS_H
#define LATHE_CLI_OPTIONS_H

#include "base/text.h"

typedef struct {
    int id;            /* the command's own name for it, unique among its tables */
    char letter;       /* or 0 */
    const char *names; /* long spellings, separated by spaces; help shows the first */
    const char *value; /* what help calls its value; NULL for a switch, which also takes =true and =false */
    const char *help;
} Option;

typedef struct {
    const char *title;
    const Option *options;
    size_t count;
} OptionTable;

typedef struct {
    const Option *option;
    const char *value; /* "true" or "false" for a switch */
} GivenOption;

typedef struct {
    LIST(GivenOption) options; /* in the order typed */
    Strings words;             /* the arguments that are not options, and all after `--` */
    size_t separator_at;       /* how many words stand before `--` */
    bool has_separator;
    bool wants_help;
} CommandLine;

/* `tables` ends with NULL. Long names cannot be abbreviated, and a value may begin with a dash. */
bool options_parse(Arena *arena, const OptionTable *const *tables, int argc, char **argv, CommandLine *line,
                   Error *err);

/* The last value given, or NULL; whether a switch is on; all values given. */
const char *option_value(const CommandLine *line, int id);
bool option_is_on(const CommandLine *line, int id);
Strings option_values(Arena *arena, const CommandLine *line, int id);
/* These evaluate the value as an expression, and leave the result alone if the option is absent. */
bool option_count(const CommandLine *line, int id, uint64_t *count, Error *err);
bool option_number(const CommandLine *line, int id, double *number, Error *err);
/* "--name", for messages. */
const char *option_name(Arena *arena, const Option *option);

void options_describe(Text *text, const OptionTable *const *tables);

#endif
