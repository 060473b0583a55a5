/* The flags that describe a case, for every command that takes a case. */
#ifndef LATHE_CLI_CASE_OPTIONS_H
#define LATHE_CLI_CASE_OPTIONS_H

#include "cli/command.h"
#include "cli/device_options.h"
#include "runner/runner.h"

/* These tables use ids from 1100 up, and the letters a b g i k n o s A C D G I K O S. */
extern const OptionTable source_options, argument_options, check_options;
#define CASE_OPTION_TABLES &source_options, &argument_options, &check_options, &device_options

/* `file`, or NULL, is a source or a case file; the flags go on top of it. */
bool case_from_line(Arena *arena, const CommandLine *line, const char *file, Case *into, Error *err);
/* All of the flags but those that name the source. */
bool case_add_flags(Arena *arena, const CommandLine *line, Case *into, Error *err);
bool is_case_file(const char *path);
/* A captured launch's folder stands for the case in it. Any other path, or NULL, is returned as it is. */
const char *case_file_in(Arena *arena, const char *path);
/* Cuts a flag's value at its commas, but not inside brackets or quotes, nor after a backslash. */
Strings split_list(Arena *arena, const char *text);
/* Fails where the case's launches would not see a new value of this key. */
bool case_takes_key(const Case *subject, const char *key, Error *err);
/* A run of the case's own code must not pass for one of the code that a flag names, so that fails. A shape that no
 * launch takes may be meant for a reference, and gets a warning. */
bool case_takes_flags(const CommandLine *line, const Case *subject, Error *err);
/* Each NAME[=VALUE] of a -D flag. */
bool define_macros(Arena *arena, Case *into, const char *list, Error *err);
/* Sets each NAME=VALUE of a flag in the map at `place`. */
bool set_entries(Arena *arena, const GivenOption *given, const char *place, Case *into, Error *err);

#endif
