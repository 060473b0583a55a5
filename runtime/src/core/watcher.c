#include "core/watcher.h"

const TranslatedHooks *watcher;

static _Thread_local bool launch_is_next, wait_is_next, is_waiting;

void watcher_flush(void) {
    if (watcher && !is_waiting)
        watcher->flush();
}

void watcher_enter_call(void) {
    if (!watcher)
        return;

    if (wait_is_next) {
        watcher->before_wait();
        is_waiting = true;
    } else if (!launch_is_next) {
        watcher_flush();
    }
    launch_is_next = wait_is_next = false;
}

void watcher_begin_wait(void) {
    wait_is_next = watcher != NULL;
}

int watcher_end_wait(int result) {
    is_waiting = false;
    return result;
}

void watcher_expect_launch(void) {
    if (watcher)
        launch_is_next = true;
}
