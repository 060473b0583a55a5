#include "core/lock.h"

#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/guest.h"
#include "core/watcher.h"

static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static unsigned set_aside_depth;
static char *program_rand;
static locale_t program_locale;

void runtime_lock(void) {
    pthread_mutex_lock(&lock);
    watcher_enter_call();
}

cudaError_t runtime_unlock(cudaError_t error) {
    pthread_mutex_unlock(&lock);
    return note_error(error);
}

void program_state_set_aside(void) {
    static int32_t drivers_rand[32];
    static bool is_seeded;
    if (set_aside_depth++)
        return;

    if (is_seeded)
        program_rand = setstate((char *)drivers_rand);
    else
        program_rand = initstate((unsigned)getpid(), (char *)drivers_rand, sizeof drivers_rand);
    is_seeded = true;
    program_locale = uselocale(plain_locale());
}

bool program_state_restore(bool result) {
    if (--set_aside_depth == 0) {
        setstate(program_rand);
        uselocale(program_locale);
    }
    return result;
}
