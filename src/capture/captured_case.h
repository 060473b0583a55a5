/* A case in the form that a capture writes, read back as plain bytes and pointers with no compiler and no device. A
 * captured folder has that case twice: case.yaml is the user's to edit, and original.yaml stays as it was written. */
#ifndef LATHE_CAPTURE_CAPTURED_CASE_H
#define LATHE_CAPTURE_CAPTURED_CASE_H

#include "capture/app_kind.h"
#include "capture/ledger.h"
#include "case/case.h"

#define ORIGINAL_CASE_NAME "original.yaml"

typedef struct {
    const char *name;
    uint64_t address; /* 0 for a buffer that has none */
    size_t size_bytes;
    const char *before; /* "file:PATH", "bytes:HEX" or "zeros<u8>:N", as the case has it */
    const char *after;  /* the same, or NULL */
    bool is_variable;
    bool was_freed; /* during its step, so that nothing says what became of it */
} CapturedBuffer;

typedef struct {
    size_t at_bytes; /* in the argument */
    size_t buffer;
    uint64_t offset_bytes;
} CapturedPointer;

typedef struct {
    ArgKind kind; /* ARG_MEMORY for a whole pointer; ARG_OBJECT for an image, a texture or a sampler */
    char *bytes;  /* with the captured addresses */
    size_t size_bytes;
    LIST(CapturedPointer) pointers;
    const char *varying_name; /* of a scalar that changes from period to period, or NULL */
    Scalar varying_type;
    bool is_untyped;     /* that type is only an integer of the right size */
    bool may_be_padding; /* it may be the one byte of an empty struct, such as a functor */
} CapturedArgument;

typedef struct {
    CapturedPointer to, from; /* a fill has no `from` */
    size_t size_bytes;
    uint64_t value;
    unsigned width; /* of a fill's value; 0 for a copy */
} CapturedTransfer;

typedef struct {
    bool is_launch;
    CapturedTransfer transfer; /* a copy or a fill has none of the rest */
    const char *source, *symbol, *code_hash;
    LaunchShape shape;
    LIST(CapturedArgument) arguments;
} CapturedStep;

typedef struct {
    Case subject;
    const char *directory;
    const AppKind *kind;
    LIST(CapturedBuffer) buffers;
    LIST(CapturedStep) steps;
} CapturedCase;

bool captured_case_read(Arena *arena, const char *path, CapturedCase *captured, Error *err);
/* Writes case.yaml and original.yaml. */
bool captured_case_write(Arena *arena, json_t *settings, const char *directory, Error *err);
/* The path of a value "file:NAME", or NULL for any other value. */
const char *captured_file(Arena *arena, const CapturedCase *captured, const char *value);
bool captured_buffer_is_written(const CapturedBuffer *buffer);
/* Whether it may have bytes that mean nothing. */
bool captured_argument_is_struct(const CapturedArgument *argument);

/* The name of the copy that original.yaml has of an OpenCL source. */
const char *original_source_name(Arena *arena, const char *name);
const char *recording_folder(Arena *arena, const Ledger *ledger, uint32_t number);

#endif
