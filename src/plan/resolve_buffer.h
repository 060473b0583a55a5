/* The parts of describing a buffer, each for one kind of value. They fill in its count, shape and source. */
#ifndef LATHE_PLAN_RESOLVE_BUFFER_H
#define LATHE_PLAN_RESOLVE_BUFFER_H

#include "plan/scope.h"

/* generators.c */
bool describe_shape(Names *names, Strings axes, Buffer *buffer, Error *err);
bool describe_generated(Names *names, const Value *value, Buffer *buffer, Error *err);

/* data_files.c. With `any_type`, a .npy file may hold another type than the buffer, which then takes the file's. */
bool describe_file(Names *names, const char *path, bool any_type, Buffer *buffer, Error *err);
bool describe_npy_bytes(Arena *arena, Bytes npy, bool any_type, Buffer *buffer, Error *err);
/* For what a function returns, since NumPy computes in 64 bits unless told otherwise. Each value must fit. */
bool describe_converted_npy(Arena *arena, Bytes npy, Buffer *buffer, Error *err);
bool describe_bytes(uint64_t size_bytes, const char *what, Buffer *buffer, Error *err);

#endif
