/* Finds what a build depends on without starting a compiler, so that a cache hit takes milliseconds. */
#ifndef LATHE_COMPILE_SCAN_H
#define LATHE_COMPILE_SCAN_H

#include "compile/compile.h"

typedef struct {
    Hash hash;     /* of the request, the environment and every file in `files` */
    Hash meaning;  /* the same, without the macros that nothing can mention */
    Strings files; /* the source first, then the headers that are not the system's or the toolkit's */
    Strings system_folders, system_files; /* the latter are those that `files` name; `hash` has their stamps */
    bool needs_own_folder; /* some #include finds its file only because the source's folder is searched */
    bool is_complete;      /* false if the build may depend on more than `hash` covers; it is then not cached */
} SourceScan;

/* Finds the files that a source may include, erring toward too many. */
bool request_scan(Arena *arena, const CompileRequest *request, SourceScan *scan, Error *err);
/* The system's and the toolkit's headers that the scan's may include in turn. There can be thousands, so they are
 * looked for only after a build. */
Strings scan_indirect_system_files(Arena *arena, const SourceScan *scan);
/* Whether what was compiled after the scan can be cached under it. It cannot if a file was saved meanwhile. */
bool scan_still_holds(const CompileRequest *request, const SourceScan *scan);

/* The words of the request's options and of the environment's, cut wherever a compiler might pass a part on. */
Strings request_option_words(Arena *arena, const CompileRequest *request);

#endif
