/* What differs between the interfaces that an application may use, for code that has no application at hand. */
#ifndef LATHE_CAPTURE_APP_KIND_H
#define LATHE_CAPTURE_APP_KIND_H

#include "device/device.h"

typedef struct {
    Route route;
    Language language;
    Ecosystem ecosystem;   /* that its cases replay on */
    const char *extension; /* of its code's file in a case */

    bool code_is_source;   /* it is built with options, and is there to be edited */
    bool has_addresses;    /* pointers are numbers, which structs and memory may hold; if not, buffers are objects */
    bool has_variables;    /* a module has memory of its own */
    bool lists_queues;     /* a step keeps its queues apart */
    bool queues_overlap;   /* they are listed as one, and would yet run at once */
    bool holds_launches;   /* a launch can be held back */
    bool needs_interposer; /* its launches are reached through liblathe_interpose */
} AppKind;

enum { APP_KIND_COUNT = 3 };

extern const AppKind app_kinds[APP_KIND_COUNT];

const AppKind *app_kind(Route route);
/* By the file's extension; the CUDA driver's for any other. */
const AppKind *app_kind_of_code(const char *path);

#endif
