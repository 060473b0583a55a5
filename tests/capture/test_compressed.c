/* Compressed files come back as they went in, from any frame, and no damage goes unseen. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>
#undef fail /* Lathe has a function of that name */
#include <zstd.h>

#include "base/scratch.h"
#include "case/compressed.h"

enum { CONTENT_BYTES = 2 * FRAME_CONTENT_BYTES + 1234 };

static Arena arena;
static Error err;
static char content[CONTENT_BYTES], decoded[CONTENT_BYTES];
static const char *path;

static const char *give_frame(void *failing_frame, size_t frame, unsigned thread, Error *failure) {
    (void)thread;
    if (failing_frame && frame == *(size_t *)failing_frame) {
        fail(failure, STATUS_BAD_INPUT, "unreadable");
        return NULL;
    }
    return content + frame * FRAME_CONTENT_BYTES;
}

static int set_up(void **state) {
    (void)state;
    for (size_t i = 0; i < CONTENT_BYTES; i++)
        content[i] = (char)(i / 1000 * 7);
    path = path_join(&arena, temporary_directory(&arena, &err), "content.zst");
    return 0;
}

static int tear_down(void **state) {
    (void)state;
    arena_free(&arena);
    return 0;
}

/* As a replay does: frame by frame where that can be done. Returns the size, or -1. */
static ptrdiff_t read_back(void) {
    Arena scratch = {0};
    CompressedFile file;
    bool ok = compressed_describe(&scratch, path, &file, &err) && file.content_bytes <= CONTENT_BYTES;
    Decompressor *decompressor = NULL;
    for (size_t at = 0; ok && at < file.content_bytes; at += FRAME_CONTENT_BYTES) {
        if (!decompressor || file.frame_starts)
            decompressor = decompressor_open(&scratch, &file, at, &err);
        ok = decompressor &&
             decompressor_read(decompressor, decoded + at, MIN(FRAME_CONTENT_BYTES, file.content_bytes - at), &err);
    }
    arena_free(&scratch);
    return ok ? (ptrdiff_t)file.content_bytes : -1;
}

static Bytes write_all(size_t size_bytes) {
    Bytes stored;
    assert_true(compressed_write(path, size_bytes, 3, give_frame, NULL, &err));
    assert_true(file_read(&arena, path, CONTENT_BYTES, &stored, &err));
    return stored;
}

static void test_sizes_round_trip_and_plain_zstd_agrees(void **state) {
    (void)state;
    const size_t sizes[] = {0, 1, FRAME_CONTENT_BYTES, FRAME_CONTENT_BYTES + 1, CONTENT_BYTES - 1234, CONTENT_BYTES};
    for (size_t i = 0; i < COUNT(sizes); i++) {
        Bytes stored = write_all(sizes[i]);
        memset(decoded, 1, sizeof decoded);
        assert_int_equal(read_back(), sizes[i]);
        assert_int_equal(memcmp(decoded, content, sizes[i]), 0);
        memset(decoded, 1, sizeof decoded);
        assert_int_equal(ZSTD_decompress(decoded, sizeof decoded, stored.data, stored.size_bytes), sizes[i]);
        assert_int_equal(memcmp(decoded, content, sizes[i]), 0);
    }
}

static void test_one_large_frame_opens_and_two_without_a_table_do_not(void **state) {
    (void)state;
    char *stored = arena_alloc(&arena, CONTENT_BYTES);
    size_t size_bytes = ZSTD_compress(stored, CONTENT_BYTES, content, CONTENT_BYTES, 1);
    assert_true(file_write(path, stored, size_bytes, &err));
    assert_int_equal(read_back(), CONTENT_BYTES);
    assert_int_equal(memcmp(decoded, content, CONTENT_BYTES), 0);
    memcpy(stored + size_bytes, stored, size_bytes);
    assert_true(file_write(path, stored, 2 * size_bytes, &err));
    assert_int_equal(read_back(), -1);
    assert_non_null(strstr(err.message, "several frames"));
}

static void test_damage_is_found_or_harmless(void **state) {
    (void)state;
    Bytes whole = write_all(CONTENT_BYTES);
    unsigned seed = 1, found = 0;
    for (int round = 0; round < 150; round++) {
        char *damaged = arena_copy(&arena, whole.data, whole.size_bytes);
        /* Half of the changes hit the table at the end. */
        size_t at = whole.size_bytes - 1 - (size_t)rand_r(&seed) % (round % 2 ? whole.size_bytes : 48);
        damaged[at] = (char)(damaged[at] ^ 1 << rand_r(&seed) % 8);
        assert_true(file_write(path, damaged, round % 5 ? whole.size_bytes : at, &err));
        ptrdiff_t size_bytes = read_back();
        found += size_bytes < 0;
        assert_true(size_bytes < 0 || (size_bytes == CONTENT_BYTES && memcmp(decoded, content, CONTENT_BYTES) == 0));
    }
    assert_in_range(found, 120, 150);
}

static void test_a_failed_frame_leaves_no_file(void **state) {
    (void)state;
    const char *other = arena_format(&arena, "%s.other", path);
    for (size_t frame = 0; frame < 3; frame++) {
        assert_false(compressed_write(other, CONTENT_BYTES, 3, give_frame, &frame, &err));
        assert_string_equal(err.message, "unreadable");
        assert_false(file_exists(other));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_sizes_round_trip_and_plain_zstd_agrees),
                                       cmocka_unit_test(test_one_large_frame_opens_and_two_without_a_table_do_not),
                                       cmocka_unit_test(test_damage_is_found_or_harmless),
                                       cmocka_unit_test(test_a_failed_frame_leaves_no_file)};
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
