/* What programs that were written for Coriander can ask about their launches. */
#ifndef LATHE_RUNTIME_COMPAT_CORIANDER_H
#define LATHE_RUNTIME_COMPAT_CORIANDER_H

#include "core/kernel.h"

/* counters.c */
void coriander_count_launch(ImageSymbol *symbol);
/* dump.c */
cudaError_t coriander_dump_after_launch(Context *context, const KernelLaunch *launch, const KernelArg *args,
                                        size_t count);

#endif
