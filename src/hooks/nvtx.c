/* NVTX loads this library through NVTX_INJECTION64_PATH and lets it fill in its table of functions. Only the beginning
 * and the end of a range matter. A range counts for the whole process, because frameworks launch from other threads
 * than the one that opened it. */
#include <fnmatch.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>

#include "base/map.h"
#include "capture/watch.h"
#include "hooks/hooks.h"

EXPORT int InitializeInjectionNvtx2(const void *(*export_table)(uint32_t id));
/* For the NVTX header of `lathe cc`. */
EXPORT int lathe_range_push(const char *name);
EXPORT int lathe_range_pop(void);
EXPORT uint64_t lathe_range_start(const char *name);
EXPORT void lathe_range_end(uint64_t range);

enum { MOST_NOTED_NAMES = 64, MOST_DEPTH = 1024, MOST_NAME_BYTES = 512 };
enum { MESSAGE_ASCII = 1, MESSAGE_WIDE = 2, MESSAGE_REGISTERED = 3 };

typedef struct {
    char before_message[36];
    int32_t message_type;
    const void *message;
} EventAttributes;

static _Thread_local bool stack[MOST_DEPTH]; /* whether each open range is the named one */
static _Thread_local int depth;

static struct {
    pthread_mutex_t lock;
    Arena arena;
    Map names;
} seen = {PTHREAD_MUTEX_INITIALIZER};

/* So that a typo gets the nearest name. */
static void note_name(const char *name) {
    pthread_mutex_lock(&seen.lock);
    if (seen.names.count < MOST_NOTED_NAMES && !map_get(&seen.names, name)) {
        map_put(&seen.arena, &seen.names, arena_strdup(&seen.arena, name), &seen);
        ledger_note(NOTE_RANGE, "%.200s", name);
    }
    pthread_mutex_unlock(&seen.lock);
}

static bool begin(const char *name) {
    const Ledger *ledger = ledger_shared();
    if (!ledger || !ledger->settings.range[0] || !name)
        return false;

    if (!equal(ledger->settings.range, name) && fnmatch(ledger->settings.range, name, 0) != 0) {
        note_name(name);
        return false;
    }
    watch_range(true);
    return true;
}

int lathe_range_push(const char *name) {
    if (depth < MOST_DEPTH)
        stack[depth] = begin(name);
    return depth++;
}

int lathe_range_pop(void) {
    if (!depth)
        return -1;

    depth--;
    if (depth < MOST_DEPTH && stack[depth])
        watch_range(false);
    return depth;
}

/* The lowest bit of a range's id says whether it is the named one. */
uint64_t lathe_range_start(const char *name) {
    static _Atomic uint64_t count;
    return ++count << 1 | begin(name);
}

void lathe_range_end(uint64_t range) {
    if (range & 1)
        watch_range(false);
}

static const char *narrow(const wchar_t *name) {
    static _Thread_local char text[MOST_NAME_BYTES];
    return name && snprintf(text, sizeof text, "%ls", name) >= 0 ? text : NULL;
}

static const char *message_of(const EventAttributes *event) {
    if (!event || event->message_type < MESSAGE_ASCII || event->message_type > MESSAGE_REGISTERED)
        return NULL;
    return event->message_type == MESSAGE_WIDE ? narrow(event->message) : event->message;
}

static int push_wide(const wchar_t *name) {
    return lathe_range_push(narrow(name));
}

static int push_event(const EventAttributes *event) {
    return lathe_range_push(message_of(event));
}

static int push_in_domain(const void *domain, const EventAttributes *event) {
    (void)domain;
    return push_event(event);
}

static int pop_in_domain(const void *domain) {
    (void)domain;
    return lathe_range_pop();
}

static uint64_t start_wide(const wchar_t *name) {
    return lathe_range_start(narrow(name));
}

static uint64_t start_event(const EventAttributes *event) {
    return lathe_range_start(message_of(event));
}

static uint64_t start_in_domain(const void *domain, const EventAttributes *event) {
    (void)domain;
    return start_event(event);
}

static void end_in_domain(const void *domain, uint64_t range) {
    (void)domain;
    lathe_range_end(range);
}

/* A registered string's handle is a copy of the string. */
static const char *register_string(const void *domain, const char *text) {
    (void)domain;
    return text ? strdup(text) : NULL;
}

static const char *register_wide(const void *domain, const wchar_t *text) {
    return register_string(domain, narrow(text));
}

/* Wrappers skip their calls if creating a domain gives them none. */
static const void *create_domain(const void *name) {
    (void)name;
    return &seen;
}

int InitializeInjectionNvtx2(const void *(*export_table)(uint32_t id)) {
    enum { TABLE_OF_CALLBACKS = 1, CORE = 1, CORE2 = 5 };
    typedef struct {
        size_t size_bytes;
        int (*function_table)(int module, void ****table, unsigned *count);
    } Callbacks;
    static const struct {
        int module;
        unsigned id;
        void *function;
    } functions[] = {
        {CORE, 4, start_event},       {CORE, 5, lathe_range_start}, {CORE, 6, start_wide},
        {CORE, 7, lathe_range_end},   {CORE, 8, push_event},        {CORE, 9, lathe_range_push},
        {CORE, 10, push_wide},        {CORE, 11, lathe_range_pop},  {CORE2, 2, start_in_domain},
        {CORE2, 3, end_in_domain},    {CORE2, 4, push_in_domain},   {CORE2, 5, pop_in_domain},
        {CORE2, 10, register_string}, {CORE2, 11, register_wide},   {CORE2, 12, create_domain},
        {CORE2, 13, create_domain},
    };

    const Callbacks *callbacks = export_table(TABLE_OF_CALLBACKS);
    for (size_t i = 0; callbacks && i < COUNT(functions); i++) {
        void ***table;
        unsigned count;
        if (callbacks->function_table(functions[i].module, &table, &count) && functions[i].id < count)
            *table[functions[i].id] = functions[i].function;
    }
    return callbacks != NULL;
}
