/* The cache keeps to its limit, and to the truth, with sixteen processes in it at once. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cmocka.h>
#undef fail /* Lathe has a function of that name */

#include "base/cache.h"
#include "base/process.h"
#include "base/scratch.h"

enum { PROCESSES = 16, ENTRIES = 200, LIMIT_BYTES = 1 << 20 };

/* Mostly tiny entries, whose size on the disk is far above their own. Returns whether every hit was right. */
static bool fill_and_read(unsigned first) {
    static char bytes[1 << 16];
    bool is_right = true;
    for (unsigned number = first; number < first + ENTRIES; number++) {
        Arena arena = {0};
        Bytes found;
        size_t size_bytes = number % 50 ? number % 50 : sizeof bytes;
        memset(bytes, (int)number, size_bytes);
        if (cache_load(&arena, "test", (Hash){number}, &found))
            is_right &= found.size_bytes == size_bytes && !memcmp(found.data, bytes, size_bytes);
        cache_store("test", (Hash){number}, bytes, size_bytes);
        arena_free(&arena);
    }
    return is_right;
}

static void sixteen_processes_share_a_small_cache(void **state) {
    (void)state;
    Arena arena = {0};
    Error err;
    setenv("XDG_CACHE_HOME", temporary_directory(&arena, &err), 1);
    setenv("LATHE_CACHE_MB", "1", 1);
    pid_t children[PROCESSES];
    for (unsigned i = 0; i < PROCESSES; i++)
        if (!(children[i] = fork()))
            _exit(!fill_and_read(i * ENTRIES / 4));
    for (unsigned i = 0; i < PROCESSES; i++)
        assert_int_equal(process_wait(children[i]), 0);
    Strings entries = directory_entries(&arena, path_join(&arena, cache_directory(&arena), "entries"));
    size_t disk_bytes = 0;
    LIST_EACH (path, entries) {
        struct stat info;
        assert_int_equal(stat(*path, &info), 0);
        disk_bytes += ROUND_UP((size_t)info.st_size, 4096);
    }
    assert_in_range(disk_bytes, LIMIT_BYTES / 2, LIMIT_BYTES * 5 / 4);
    arena_free(&arena);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(sixteen_processes_share_a_small_cache)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
