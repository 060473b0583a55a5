/* Corrects the PTX that clang writes: two miscompilations, and texture references. */
#ifndef LATHE_COMPILE_CLANG_PTX_WORKAROUNDS_H
#define LATHE_COMPILE_CLANG_PTX_WORKAROUNDS_H

#include "base/text.h"

/* Appends the corrected PTX. */
void correct_clang_ptx(Text *corrected, const char *ptx);

#endif
