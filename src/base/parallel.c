#include "base/parallel.h"

#include <pthread.h>
#include <stdatomic.h>

#include "base/arena.h"

typedef struct {
    PieceFunction function;
    void *context;
    size_t piece_count;
    atomic_size_t next_piece;
    atomic_uint next_thread;
    atomic_bool has_failed;
    Error *err;
} Crew;

static void *take_pieces(void *argument) {
    Crew *crew = argument;
    unsigned thread = crew->next_thread++;
    Error err;
    for (size_t piece; !crew->has_failed && (piece = crew->next_piece++) < crew->piece_count;)
        if (!crew->function(crew->context, piece, thread, &err) && !atomic_exchange(&crew->has_failed, true))
            *crew->err = err;
    return NULL;
}

bool parallel_for(size_t piece_count, unsigned thread_count, PieceFunction function, void *context, Error *err) {
    Crew crew = {.function = function, .context = context, .piece_count = piece_count, .err = err};
    Arena arena = {0};
    pthread_t *threads = NEW_ARRAY(&arena, pthread_t, thread_count);
    size_t started = 0;
    while (started + 1 < MIN(thread_count, piece_count) && !pthread_create(&threads[started], NULL, take_pieces, &crew))
        started++;
    take_pieces(&crew);
    while (started)
        pthread_join(threads[--started], NULL);
    arena_free(&arena);
    return !crew.has_failed;
}
