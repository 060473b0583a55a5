/* The environment variables that steer the translator or show its work. docs/translator.md lists them. */
#ifndef LATHE_DEVICE_TRANSLATED_SWITCHES_H
#define LATHE_DEVICE_TRANSLATED_SWITCHES_H

#include "translate/translate.h"

bool translated_switch_is_on(const char *name);
KernelForm translated_forced_form(void);

/* The texts of one build. `passes` is NULL unless it was asked for. */
typedef struct {
    const char *ptx, *passes, *opencl;
} BuildTexts;

/* Writes those that are asked for to $TMPDIR/N.*, and returns the OpenCL to build, which may be the user's edit. */
const char *translated_dump_texts(Arena *arena, BuildTexts texts, Error *err);
void translated_dump_build_log(const char *kernel, const char *log);

#endif
