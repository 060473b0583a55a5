/* From a case's keys to the request that builds one of its sources. */
#ifndef LATHE_PLAN_REQUEST_H
#define LATHE_PLAN_REQUEST_H

#include "compile/compile.h"
#include "plan/scope.h"

/* `main_path` is the source of the case itself, where `path` is that of its reference or checker. */
bool make_request(Names *untyped, const char *path, const char *main_path, Language preferred, CompileRequest *request,
                  Error *err);

#endif
