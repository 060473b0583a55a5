/* The files that flags such as --json name. A path of NULL is none, and "-" is standard output. */
#ifndef LATHE_CLI_DESTINATION_H
#define LATHE_CLI_DESTINATION_H

#include "base/text.h"

/* False for standard output and for devices, where writing replaces nothing. */
bool destination_is_file(const char *path);
bool destination_spares(const char *path, Strings inputs, Error *err);
/* Also that it can be written, since a long run must not end in a file that cannot. */
bool destination_check(const char *path, Strings inputs, Error *err);
bool destination_write(const char *path, const char *text, Error *err);

#endif
