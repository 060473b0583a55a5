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
    Ledger *_Atomic ledger;
    atomic_bool was_sought;
    Map by_symbol;
} shared = {PTHREAD_MUTEX_INITIALIZER};

static Ledger *map_ledger(const char *path, bool creates) {
    int descriptor = open(path, O_RDWR | O_CLOEXEC | (creates ? O_CREAT : 0), 0600);
    if (descriptor < 0)
        return NULL;

    void *mapped = MAP_FAILED;
    errno = creates ? posix_fallocate(descriptor, 0, sizeof(Ledger)) : 0;
    if (!errno)
        mapped = mmap(NULL, sizeof(Ledger), PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
    close(descriptor);
    return mapped == MAP_FAILED ? NULL : mapped;
}

static void unmap_ledger(void *ledger) {
    munmap(ledger, sizeof(Ledger));
}

Ledger *ledger_create(Arena *arena, const char *path, const WatchSettings *settings, Error *err) {
    Ledger *ledger = map_ledger(path, true);
    if (!ledger) {
        fail_errno(err, "cannot write %s", path);
        return NULL;
    }

    arena_defer(arena, unmap_ledger, ledger);
    ledger->settings = *settings;
    return ledger;
}

Strings ledger_notes(Arena *arena, const Ledger *ledger, NoteKind kind) {
    Strings notes = {0};
    Map seen = {0};
    size_t end = MIN(ledger->notes_bytes, LEDGER_NOTES_BYTES);

    /* A process may have died between taking room and filling it, which leaves empty notes. */
    for (size_t at = 0; at < end; at += strlen(ledger->notes + at) + 1) {
        const char *note = ledger->notes + at;
        if (note[0] != (char)kind || map_get(&seen, note))
            continue;
        map_put(arena, &seen, note, &seen);
        LIST_PUSH(arena, notes, note + 1);
    }

    if (kind == NOTE_FAILED && ledger->has_lost_failure)
        LIST_PUSH(arena, notes, "there is too much to report, so further failures go unlisted");
    return notes;
}

Ledger *ledger_shared(void) {
    if (shared.was_sought)
        return shared.ledger;

    pthread_mutex_lock(&shared.lock);
    const char *path = getenv(LEDGER_VARIABLE);
    if (!shared.was_sought && path) {
        shared.ledger_path = arena_strdup(&shared.arena, path);
        shared.ledger = map_ledger(path, false);
    }
    shared.was_sought = true;
    pthread_mutex_unlock(&shared.lock);
    return shared.ledger;
}

void ledger_attach(Ledger *ledger, const char *path) {
    pthread_mutex_lock(&shared.lock);
    arena_free(&shared.arena);
    shared.by_symbol = (Map){0};
    shared.ledger_path = arena_strdup(&shared.arena, path);
    shared.ledger = ledger;
    shared.was_sought = true;
    pthread_mutex_unlock(&shared.lock);
}

/* A pattern may fit the whole name, the name without template arguments or namespaces, or the linker's name. */
static bool matches(Arena *arena, const char *symbol, const char *name) {
    const char *plain = arena_copy(arena, name, strcspn(name, "<"));
    const char *last_colon = strrchr(plain, ':');
    const char *forms[] = {symbol, name, plain, last_colon ? last_colon + 1 : plain, replace_all(arena, name, " ", "")};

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
    size_t text_bytes = strlen(symbol) + strlen(name) + 2;
    if (ledger->kernel_count == MOST_KERNELS || ledger->text_bytes + text_bytes > LEDGER_TEXT_BYTES) {
        ledger_note(NOTE_WARNING, "the application has more than %d kernels, or %d MiB of names; the rest are ignored",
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
    if (!kernel && shared.ledger) {
        Arena scratch = {0};
        int descriptor = open(shared.ledger_path, O_RDONLY | O_CLOEXEC);
        flock(descriptor, LOCK_EX);
        kernel = find_or_add(&scratch, shared.ledger, symbol);
        close(descriptor);
        arena_free(&scratch);

        if (kernel)
            map_put(&shared.arena, &shared.by_symbol, tally_symbol(shared.ledger, kernel), kernel);
    }
    pthread_mutex_unlock(&shared.lock);
    return kernel;
}

Candidate *ledger_candidate(CandidateKind kind) {
    Ledger *ledger = shared.ledger;
    uint32_t index = ledger->candidate_count++;
    if (index == MOST_CANDIDATES)
        ledger_note(NOTE_FAILED, "one run captures at most %d launches", MOST_CANDIDATES);
    if (index >= MOST_CANDIDATES)
        return NULL;

    ledger->candidates[index] = (Candidate){.kind = kind, .epoch = ledger->epoch};
    return &ledger->candidates[index];
}

void ledger_begin_epoch(void) {
    Ledger *ledger = shared.ledger;
    if (atomic_exchange(&ledger->epoch, 1))
        return;

    for (KernelTally *kernel = ledger->kernels; kernel < ledger->kernels + ledger->kernel_count; kernel++) {
        kernel->launch_count = kernel->graph_launch_count = 0;
        kernel->timed_count = kernel->total_ns = 0;
        kernel->slowest_ns = kernel->slowest_launch = 0;
    }
}

void ledger_add_time(KernelTally *kernel, uint64_t launch, uint64_t duration_ns) {
    kernel->timed_count++;
    kernel->total_ns += duration_ns;
    if (duration_ns > kernel->slowest_ns) {
        kernel->slowest_ns = duration_ns;
        kernel->slowest_launch = launch;
    }
}

uint32_t ledger_note(NoteKind kind, const char *format, ...) {
    char line[4096] = {(char)kind};
    va_list args;
    va_start(args, format);
    vsnprintf(line + 1, sizeof line - 1, format, args);
    va_end(args);

    size_t size_bytes = strlen(line) + 1;
    size_t at = atomic_fetch_add(&shared.ledger->notes_bytes, size_bytes);
    if (at + size_bytes > LEDGER_NOTES_BYTES) {
        if (kind == NOTE_FAILED || kind == NOTE_CANDIDATE)
            shared.ledger->has_lost_failure = true;
        return 0;
    }

    memcpy(shared.ledger->notes + at, line, size_bytes);
    return (uint32_t)at + 1;
}
