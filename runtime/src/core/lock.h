/* One recursive lock covers all of the runtime's state. Every API function takes it, through LOCKED or WITH_DEVICE,
 * and the functions of core/ expect to hold it. */
#ifndef LATHE_RUNTIME_CORE_LOCK_H
#define LATHE_RUNTIME_CORE_LOCK_H

#include "core/errors.h"

void runtime_lock(void);
/* Unlocks, keeps an error for cudaGetLastError, and returns it. */
cudaError_t runtime_unlock(cudaError_t error);

#define LOCKED(call) (runtime_lock(), runtime_unlock(call))

/* Drivers call rand and srand as they start and compile, and the translator prints numbers. Between these two calls,
 * neither meets the program's own sequence or locale. The second returns its argument. */
void program_state_set_aside(void);
bool program_state_restore(bool result);

#define MAY_COMPILE(call) (program_state_set_aside(), program_state_restore((call) != 0))

#endif
