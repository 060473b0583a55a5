/* Cache entries for what a compiler has made. The key covers what the scan found. An entry also lists the other files
 * that the compiler said it read, such as the standard library's headers, and holds only while they are unchanged. */
#ifndef LATHE_COMPILE_BUILD_CACHE_H
#define LATHE_COMPILE_BUILD_CACHE_H

#include "compile/scan.h"

bool build_cache_load(Arena *arena, const char *kind, Hash key, Bytes *bytes);
void build_cache_store(const char *kind, Hash key, const SourceScan *scan, Strings files_read, Bytes bytes);

/* The files in a rule that a compiler wrote for -MD, without those under the folder `scratch`. */
Strings read_dependency_file(Arena *arena, const char *path, const char *scratch);

#endif
