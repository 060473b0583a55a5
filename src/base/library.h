/* Shared libraries that are loaded when first needed, so that one binary starts on any machine. */
#ifndef LATHE_BASE_LIBRARY_H
#define LATHE_BASE_LIBRARY_H

#include "base/text.h"

/* One function pointer of a table of them. */
typedef struct {
    const char *name;
    size_t offset;
    bool optional; /* stays NULL in a library too old to have it */
} LibrarySymbol;

/* Loads the first candidate that opens, for good, and fills in `table`. `what` names the library in the error. */
bool library_load(const char *what, Strings candidates, const LibrarySymbol *symbols, size_t count, void *table,
                  Error *err);

#endif
