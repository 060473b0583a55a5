/* What the names of a case stand for. Values may refer to each other in any order, so each is worked out when it is
 * first asked for, and kept. Nothing here touches a device. */
#ifndef LATHE_PLAN_SCOPE_H
#define LATHE_PLAN_SCOPE_H

#include "base/expr.h"
#include "base/map.h"
#include "case/case.h"
#include "case/value.h"
#include "memory/buffer.h"
#include "plan/options.h"
#include "plan/preview.h"
#include "result/result.h"

enum { MOST_VALUE_DEPTH = 100 };

typedef struct Entry {
    const char *name;
    const char *text, *place; /* NULL for a pointer parameter that was given no value */
    size_t order;             /* of two names for one thing, the later wins */
    const Type *type;         /* of the parameter, member or variable that has this name */
    const Type *pointee;      /* what a pointer to it points at */
    struct Entry *inherited;  /* the case's entry, as a reference or a checker sees it */
    bool wants_before;        /* a checker's NAME_before */
    bool must_be_used, is_used, is_busy;
    bool has_number;
    Number number;
    Buffer *buffer;
} Entry;

/* What expressions may use, which grows as planning goes on. Anything else fails with ERROR_UNKNOWN_NAME. */
typedef enum {
    SEES_BUFFERS,   /* everything */
    SEES_SCALARS,   /* before the build, when buffers have no types and so no lengths */
    SEES_CONSTANTS, /* before there is a device */
} Visibility;

typedef struct Names {
    Arena *arena;
    const Case *subject;
    const char *scope; /* "", "reference" or "checker": whose keys come before the case's own */
    const DeviceInfo *device;
    const TrialOptions *options;
    struct Names *parent; /* the case's own names, for the other two scopes */
    json_t *result;       /* takes warnings */
    Strings *dependencies;

    Map entries, macros;
    Map aliases; /* from each to its parameter's name */
    Map wholes;  /* "p" and "p.v", where there is an entry "p.v[2]" */
    LIST(Entry *) all;
    LIST(const Type *) enums;
    Buffers buffers;
    const char *launch;      /* the place of the launch whose shape `block.x` means */
    int depth, buffer_depth; /* how many expressions, and how many buffers, are being worked out */
    bool has_positions;      /* some entry goes by its position too */
    Visibility visibility;
    const char *blamed_place; /* of the value that the latest error already names */
} Names;

/* Reads the scope's arguments, lets and macros into names whose first fields are set. */
void names_open(Names *names);
/* The opened names of the case's reference, where that needs no plan of its own. */
Names names_inner(Names *outer, const char *scope);
Entry *names_add(Names *names, const char *name, const char *text, const char *place);
/* By its name, an alias or a position; or NULL. */
Entry *names_find(const Names *names, const char *name);
/* The place of a key: in the launch (which may be NULL), else in the scope, else in the case; NULL if in none. */
const char *names_place(const Names *names, const char *launch, const char *key);
/* The place of what `parameters` says of a name. */
const char *parameter_place(const Names *names, const char *name, const char *key);
const char *parameter_text(const Names *names, const char *name, const char *key); /* or NULL */
/* Whether the parameter is const, or points at const. */
bool entry_is_read_only(const Entry *entry);
/* The place of a name's entry in a map such as `sizes`, where it may stand under an alias; or NULL. */
const char *names_map_place(const Names *names, const char *map, const char *name);

/* Where the text is the name of bytes that have no type, their value; else the text itself. */
const char *names_captured_bytes(const Names *names, const char *text);
bool names_evaluate(Names *names, const char *text, Number *value, Error *err);
bool names_count(Names *names, const char *text, uint64_t *count, Error *err);
bool names_number(Names *names, Entry *entry, Number *value, Error *err);
/* For a number that is to be a float of the argument `name`. */
void names_warn_if_truncated(Names *names, const char *name, const char *text, Number number);
/* Whether an error only means that the value has to wait until names are known. */
bool names_may_defer(const Names *names, const Error *err);
/* These leave the result alone where the place is NULL or absent, or where the value is deferred. */
bool names_count_at(Names *names, const char *place, uint64_t *count, Error *err);
bool names_real_at(Names *names, const char *place, double *real, Error *err);
/* Puts the entry's place and value in front of an error, unless a value that it depends on is already named. */
bool names_blame(Names *names, const Entry *entry, Error *err);

/* launch_shape.c */
bool names_block(Names *names, const char *launch, uint32_t block[3], Error *err);
bool names_launch_shape(Names *names, const char *launch, const uint32_t required_block[3], LaunchShape *shape,
                        Error *err);

/* resolve_buffer.c */
Buffer *names_buffer(Names *names, Entry *entry, Error *err);
/* A buffer that holds `text`, for comparing with `like`. */
Buffer *names_expected_buffer(Names *names, const Buffer *like, const char *text, const char *place, Error *err);
/* A buffer of these very bytes. */
Buffer *names_packed_buffer(Names *names, const Entry *entry, const Type *element, Packed packed);

#endif
