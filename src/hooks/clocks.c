/* The C library's clocks. A fusion may hold launches back across a wait for the device. If the application then reads a
 * clock, it is timing those launches, so they must run and finish first. */
#include <dlfcn.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/times.h>
#include <time.h>

#include "apply/intercept.h"
#include "hooks/hooks.h"

enum { KNOWN_CALLERS = 16 };

/* Drivers read clocks for their own purposes, inside the calls that the hooks have seen already. */
static bool is_in_driver(const void *address) {
    static const char *const drivers[] = {"libcuda", "libcupti", "libnvidia", "liblathe", "libpocl"};
    Dl_info found;
    if (!dladdr(address, &found) || !found.dli_fname)
        return false;

    for (size_t i = 0; i < COUNT(drivers); i++)
        if (starts_with(path_name(found.dli_fname), drivers[i]))
            return true;
    return false;
}

static void before_clock(const void *caller) {
    /* dladdr searches a library's symbols, which takes longer than a launch. */
    static _Thread_local const void *driver_callers[KNOWN_CALLERS];
    static _Thread_local size_t count;
    if (!apply_owes_wait())
        return;

    for (size_t i = 0; i < MIN(count, KNOWN_CALLERS); i++)
        if (driver_callers[i] == caller)
            return;

    if (is_in_driver(caller))
        driver_callers[count++ % KNOWN_CALLERS] = caller;
    else
        apply_before_clock();
}

#define CLOCK(type, name, parameters, arguments)                                                                       \
    EXPORT type name parameters {                                                                                      \
        ORIGINAL("libc.so", name);                                                                                     \
        before_clock(__builtin_return_address(0));                                                                     \
        return original arguments;                                                                                     \
    }

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the C library's names are reserved. */
CLOCK(int, clock_gettime, (clockid_t which, struct timespec *now), (which, now))
CLOCK(int, timespec_get, (struct timespec * now, int base), (now, base))
CLOCK(int, gettimeofday, (struct timeval *restrict now, void *restrict zone), (now, zone))
CLOCK(time_t, time, (time_t * now), (now))
CLOCK(clock_t, clock, (void), ())
CLOCK(clock_t, times, (struct tms * used), (used))
CLOCK(int, getrusage, (__rusage_who_t who, struct rusage *used), (who, used))
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
