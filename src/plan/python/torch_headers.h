/* The source of a PyTorch extension compiles only with PyTorch's own headers, and the flags that it builds with. */
#ifndef LATHE_PLAN_PYTHON_TORCH_HEADERS_H
#define LATHE_PLAN_PYTHON_TORCH_HEADERS_H

#include "compile/compile.h"

/* Adds those to a request whose source includes one of the headers. */
bool add_torch_headers(Arena *arena, CompileRequest *request, Error *err);

#endif
