/* One wrapper serves every signature. The driver's parameters are integers, pointers, at most two floats, and structs
 * of up to 64 bytes. On x86-64 and AArch64 a function that takes 18 words and two doubles therefore receives any of
 * them, and passes them on in the same registers and stack slots. A third double tells the wrapper which function is
 * meant, so that each entry point is only a load and a jump. */
#include "interpose/other_calls.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "hooks/cuda/launch_call.h"
#include "interpose/driver_functions.h"

#define PARAMETERS                                                                                                     \
    uint64_t a, uint64_t b, uint64_t c, uint64_t d, uint64_t e, uint64_t f, uint64_t g, uint64_t h, uint64_t i,        \
        uint64_t j, uint64_t k, uint64_t l, uint64_t m, uint64_t n, uint64_t o, uint64_t p, uint64_t q, uint64_t r,    \
        double x, double y
#define WORDS a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r

typedef CuResult AnyFunction(PARAMETERS);

/* An application that links the driver reaches the first by name. The spare ones are handed out by address. */
#define INDEX(name) INDEX_##name,
enum { EACH_DRIVER_FUNCTION(INDEX) LINKED_COUNT, SPARE_COUNT = 1000 };

#define NAME(name) #name,
static const char *const linked_names[] = {EACH_DRIVER_FUNCTION(NAME)};

typedef struct {
    AnyFunction *_Atomic function; /* set last */
    const struct CallWatch *watch;
} Slot;

static Slot slots[LINKED_COUNT + SPARE_COUNT];
static size_t spare_count;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void link_slot(size_t index) {
    void *function = find_next_function(linked_names[index]);
    bool is_drivers = function && name_in_driver(function);
    slots[index].watch = is_drivers ? lathe_watch_function(linked_names[index]) : NULL;
    slots[index].function = (AnyFunction *)function;
}

__attribute__((noinline)) static CuResult call_through(PARAMETERS, double index) {
    const Slot *slot = &slots[(size_t)index];
    if (!slot->function)
        link_slot((size_t)index);
    if (!slot->function)
        return DRIVER_IS_MISSING;
    if (!slot->watch)
        return slot->function(WORDS, x, y);

    uint64_t words[] = {WORDS};
    if (lathe_note_call(slot->watch, words, NULL))
        return 0;

    CuResult result = slot->function(WORDS, x, y);
    lathe_note_call(slot->watch, words, &result);
    return result;
}

#define LINKED(name)                                                                                                   \
    __attribute__((visibility("default"))) CuResult name(PARAMETERS);                                                  \
    CuResult name(PARAMETERS) {                                                                                        \
        return call_through(WORDS, x, y, INDEX_##name);                                                                \
    }
EACH_DRIVER_FUNCTION(LINKED)

/* X(1000) to X(1999) */
/* clang-format off */
#define TEN(X, n) X(n##0) X(n##1) X(n##2) X(n##3) X(n##4) X(n##5) X(n##6) X(n##7) X(n##8) X(n##9)
#define HUNDRED(X, n) TEN(X, n##0) TEN(X, n##1) TEN(X, n##2) TEN(X, n##3) TEN(X, n##4) \
    TEN(X, n##5) TEN(X, n##6) TEN(X, n##7) TEN(X, n##8) TEN(X, n##9)
#define EACH_SPARE(X) HUNDRED(X, 10) HUNDRED(X, 11) HUNDRED(X, 12) HUNDRED(X, 13) HUNDRED(X, 14) \
    HUNDRED(X, 15) HUNDRED(X, 16) HUNDRED(X, 17) HUNDRED(X, 18) HUNDRED(X, 19)
/* clang-format on */

#define SPARE(number)                                                                                                  \
    static CuResult spare_##number(PARAMETERS) {                                                                       \
        return call_through(WORDS, x, y, LINKED_COUNT + (number) % SPARE_COUNT);                                       \
    }
EACH_SPARE(SPARE)

#define SPARE_ADDRESS(number) spare_##number,
static AnyFunction *const spares[SPARE_COUNT] = {EACH_SPARE(SPARE_ADDRESS)};

static AnyFunction *find_spare(AnyFunction *function) {
    for (size_t i = 0; i < spare_count; i++)
        if (slots[LINKED_COUNT + i].function == function)
            return spares[i];
    return NULL;
}

static AnyFunction *add_spare(const char *name, AnyFunction *function) {
    char *kept_name = strdup(name);
    const struct CallWatch *watch = kept_name ? lathe_watch_function(kept_name) : NULL;
    if (!watch) {
        free(kept_name);
        return function;
    }

    /* A call that is not seen could overtake a launch that is held back. */
    pthread_mutex_lock(&lock);
    if (spare_count == SPARE_COUNT) {
        fprintf(stderr, "lathe: the application uses more than %d of the driver's functions\n", SPARE_COUNT);
        abort();
    }
    slots[LINKED_COUNT + spare_count].watch = watch;
    slots[LINKED_COUNT + spare_count].function = function;
    AnyFunction *spare = spares[spare_count++];
    pthread_mutex_unlock(&lock);
    return spare;
}

void *wrap_other_function(const char *name, void *function) {
    pthread_mutex_lock(&lock);
    AnyFunction *spare = find_spare((AnyFunction *)function);
    pthread_mutex_unlock(&lock);
    return (void *)(spare ? spare : add_spare(name, (AnyFunction *)function));
}
