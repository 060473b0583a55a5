#include "capture/ledger.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/file.h"
#include "base/map.h"
#include "compile/signature/demangle.h"

static struct {
    pthread_mutex_t lock;
    Arena arena;
    const char *ledger_path;
    Ledger *ledger;
    Map by_symbol;
} shared = {PTHREAD_MUTEX_INITIALIZER};

static Ledger *map_ledger(const char *path, int flags) {
    int descriptor = open(path, O_RDWR | O_CLOEXEC | flags, 0600);
    if (descriptor < 0)
        return NULL;
    void *mapped = (flags & O_CREAT) && (errno = posix_fallocate(descriptor, 0, sizeof(Ledger)))
                       ? MAP_FAILED
                       : mmap(NULL, sizeof(Ledger), PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
    close(descriptor);
    return mapped == MAP_FAILED ? NULL : mapped;
}

static void unmap_ledger(void *ledger) {
    munmap(ledger, sizeof(Ledger));
}

Ledger *ledger_create(Arena *arena, const char *path, const CaptureSettings *settings, Error *err) {
    Ledger *ledger = map_ledger(path, O_CREAT);
    if (!ledger) {
        fail_errno(err, "cannot write %s", path);
        return NULL;
    }
    arena_defer(arena, unmap_ledger, ledger);
    ledger->settings = *settings;
    return ledger;
}

Strings ledger_notes(Arena *arena, const Ledger *ledger) {
    Strings notes = {0};
    for (size_t at = 0; at < MIN(ledger->notes_bytes, LEDGER_NOTES_BYTES); at += strlen(ledger->notes + at) + 1)
        if (ledger->notes[at]) /* a process may have died between taking room and filling it */
            LIST_PUSH(arena, notes, ledger->notes + at);
    if (ledger->notes_bytes > LEDGER_NOTES_BYTES)
        LIST_PUSH(arena, notes,
                  arena_format(arena, "%cthere is too much to report, so further cases%s go unlisted",
                               ledger->has_lost_failure ? NOTE_FAILED : NOTE_WARNING,
                               ledger->has_lost_failure ? " and failures" : ""));
    return notes;
}

static void open_shared(void) {
    if ((shared.ledger_path = arena_strdup(&shared.arena, getenv(LEDGER_VARIABLE))))
        shared.ledger = map_ledger(shared.ledger_path, 0);
}

Ledger *ledger_shared(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, open_shared);
    return shared.ledger;
}

/* A pattern may fit the whole name, the name without template arguments or namespaces, or the linker's. */
static bool matches(Arena *arena, const char *symbol, const char *name) {
    const char *plain = arena_copy(arena, name, strcspn(name, "<"));
    const char *forms[] = {symbol, name, plain, strrchr(plain, ':') ? strrchr(plain, ':') + 1 : plain,
                           replace_all(arena, name, " ", "")};
    Strings patterns = split(arena, shared.ledger->settings.patterns, '\n');
    LIST_EACH (pattern, patterns)
        for (size_t i = 0; i < COUNT(forms); i++)
            if (fnmatch(*pattern, forms[i], 0) == 0)
                return true;
    return false;
}

static uint32_t add_text(Ledger *ledger, const char *text) {
    uint32_t at = ledger->text_bytes;
    ledger->text_bytes = (uint32_t)(stpcpy(ledger->text + at, text) + 1 - ledger->text);
    return at;
}

static KernelTally *find_or_add(Arena *arena, Ledger *ledger, const char *symbol) {
    Hash key = {0};
    hash_add_string(&key, symbol);
    for (uint32_t i = 0; i < ledger->kernel_count; i++)
        if (hash_equal(ledger->kernels[i].key, key))
            return &ledger->kernels[i];
    const char *name = name_demangle(arena, symbol).name;
    if (ledger->kernel_count == MOST_KERNELS ||
        ledger->text_bytes + strlen(symbol) + strlen(name) + 2 > LEDGER_TEXT_BYTES) {
        ledger_note(
            NOTE_WARNING,
            "the application has more than %d kernels, or %d MiB of their names; the further ones are passed over",
            MOST_KERNELS, LEDGER_TEXT_BYTES >> 20);
        return NULL;
    }
    KernelTally *kernel = &ledger->kernels[ledger->kernel_count];
    kernel->key = key;
    kernel->symbol_at = add_text(ledger, symbol);
    kernel->name_at = add_text(ledger, name);
    kernel->matches = matches(arena, symbol, name);
    ledger->kernel_count++;
    return kernel;
}

KernelTally *ledger_kernel(const char *symbol) {
    pthread_mutex_lock(&shared.lock);
    KernelTally *kernel = map_get(&shared.by_symbol, symbol);
    if (!kernel) {
        Arena arena = {0};
        int descriptor = open(shared.ledger_path, O_RDONLY | O_CLOEXEC);
        flock(descriptor, LOCK_EX);
        kernel = find_or_add(&arena, shared.ledger, symbol);
        close(descriptor);
        arena_free(&arena);
        if (kernel)
            map_put(&shared.arena, &shared.by_symbol, shared.ledger->text + kernel->symbol_at, kernel);
    }
    pthread_mutex_unlock(&shared.lock);
    return kernel;
}

uint64_t ledger_count(KernelTally *kernel) {
    return atomic_fetch_add_explicit(&kernel->launch_count, 1, memory_order_relaxed) + 1;
}

bool ledger_wants(const KernelTally *kernel, uint64_t launch) {
    const CaptureSettings *settings = &shared.ledger->settings;
    if (!kernel->matches || settings->only_times)
        return false;
    for (size_t i = 0; i < MOST_RANGES && settings->ranges[i].first; i++)
        if (launch >= settings->ranges[i].first && launch <= settings->ranges[i].last)
            return true;
    return launch == kernel->only_launch;
}

void ledger_add_time(KernelTally *kernel, uint64_t launch, uint64_t duration_ns) {
    kernel->timed_count++;
    kernel->total_ns += duration_ns;
    if (launch && duration_ns > kernel->slowest_ns) {
        kernel->slowest_ns = duration_ns;
        kernel->slowest_launch = launch;
    }
}

void ledger_note(NoteKind kind, const char *format, ...) {
    char line[4096] = {(char)kind};
    va_list args;
    va_start(args, format);
    vsnprintf(line + 1, sizeof line - 1, format, args);
    va_end(args);
    size_t size_bytes = strlen(line) + 1, at = atomic_fetch_add(&shared.ledger->notes_bytes, size_bytes);
    if (at + size_bytes <= LEDGER_NOTES_BYTES)
        memcpy(shared.ledger->notes + at, line, size_bytes);
    else if (kind == NOTE_FAILED)
        shared.ledger->has_lost_failure = true;
}
