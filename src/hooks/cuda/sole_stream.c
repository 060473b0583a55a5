#include "hooks/cuda/sole_stream.h"

#include <pthread.h>

#include "hooks/cuda/driver.h"

/* An application that keeps several streams busy would lose more by the waits than a replacement saves. */
enum { MOST_CLAIMS = 8, USES_PER_CLAIM = 1000 };

static struct {
    pthread_mutex_t lock;
    atomic_bool is_claimed;
    AppQueue owner;
    uint64_t claim_count, use_count;
} sole = {PTHREAD_MUTEX_INITIALIZER};

static bool claim(const AppQueue *queue) {
    if (sole.is_claimed && queue_equal(&sole.owner, queue))
        return true;
    if (sole.claim_count >= MOST_CLAIMS + sole.use_count / USES_PER_CLAIM || stream_capture_count > 0)
        return false;

    sole.claim_count++;
    sole.owner = *queue;
    sole.is_claimed = true;
    cuda.CtxSynchronize();
    return true;
}

bool cuda_claim_device(const AppQueue *queue) {
    pthread_mutex_lock(&sole.lock);
    bool ok = claim(queue);
    sole.use_count += ok;
    pthread_mutex_unlock(&sole.lock);
    return ok;
}

bool cuda_is_claimed(void) {
    return sole.is_claimed;
}

void cuda_note_work(const AppQueue *queue) {
    if (!sole.is_claimed)
        return;

    /* The owner's stream may have been destroyed since, so the wait is for its whole context. */
    pthread_mutex_lock(&sole.lock);
    if (sole.is_claimed && !(queue && queue_equal(&sole.owner, queue))) {
        CuContext current = NULL;
        driver.CtxGetCurrent(&current);
        cuda.CtxSetCurrent(sole.owner.context);
        cuda.CtxSynchronize();
        cuda.CtxSetCurrent(current);
        sole.is_claimed = false;
    }
    pthread_mutex_unlock(&sole.lock);
}
