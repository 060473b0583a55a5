/* Warnings, errors, progress and colour. */
#ifndef LATHE_CLI_TERMINAL_H
#define LATHE_CLI_TERMINAL_H

#include "base/error.h"

/* "lathe", or the second name that the program was started by. */
extern const char *program_name;

/* These print "lathe: ...", "lathe: warning: ..." and "lathe: error: ..." on standard error. */
void note(const char *message);
void warn(const char *format, ...) PRINTF_LIKE(1, 2);
void print_error(const Error *err);
/* Only on a terminal, and never under NO_COLOR. */
bool use_colour(int descriptor);
bool shows_progress(void);
/* Replaces the line of progress on standard error, if that is a terminal. An empty text clears it. */
void show_progress(const char *format, ...) PRINTF_LIKE(1, 2);

#endif
