/* Reads a build's compile_commands.json. */
#ifndef LATHE_FUSE_SOURCE_COMPILE_COMMANDS_H
#define LATHE_FUSE_SOURCE_COMPILE_COMMANDS_H

#include "base/text.h"

/* Adds to `flags` the -I, -D and similar options with which the build compiles `paths`. If `paths` is empty, it gets
 * all the build's sources. `location` is the file, or the folder that has it. */
bool compile_commands_read(Arena *arena, const char *location, Strings *paths, Strings *flags, Error *err);

#endif
