#include "worker/answer_cache.h"

#include <stdlib.h>

void engine_drop_idle_answers(Engine *engine) {
    for (KeptAnswers **link = &engine->kept_answers; *link;) {
        KeptAnswers *kept = *link;
        if (kept->users) {
            link = &kept->next;
            continue;
        }

        *link = kept->next;
        LIST_EACH (answer, kept->answers)
            span_release(&answer->span);
        arena_free(&kept->arena);
        free(kept);
    }
}
