#include "base/parallel.h"

#include <pthread.h>
#include <stdatomic.h>

#include "base/arena.h"
#include "base/guest.h"

typedef struct {
    PieceFunction function;
    void *context;
    size_t piece_count;
    atomic_size_t next_piece;
    atomic_uint next_thread;
    atomic_bool has_failed;
    Error *err;
} PiecePool;

static void *take_pieces(void *argument) {
    PiecePool *pool = argument;
    unsigned thread = pool->next_thread++;
    locale_t callers_locale = uselocale(plain_locale());

    while (!pool->has_failed) {
        size_t piece = pool->next_piece++;
        if (piece >= pool->piece_count)
            break;

        Error err;
        if (!pool->function(pool->context, piece, thread, &err) && !atomic_exchange(&pool->has_failed, true))
            *pool->err = err;
    }

    uselocale(callers_locale);
    return NULL;
}

bool parallel_for(size_t piece_count, unsigned thread_count, PieceFunction function, void *context, Error *err) {
    PiecePool pool = {.function = function, .context = context, .piece_count = piece_count, .err = err};
    Arena arena = {0};
    pthread_t *threads = NEW_ARRAY(&arena, pthread_t, thread_count);

    size_t started = 0;
    while (started + 1 < MIN(thread_count, piece_count) && !pthread_create(&threads[started], NULL, take_pieces, &pool))
        started++;
    take_pieces(&pool);

    while (started)
        pthread_join(threads[--started], NULL);
    arena_free(&arena);
    return !pool.has_failed;
}
