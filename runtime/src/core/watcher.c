#include "core/watcher.h"

const TranslatedHooks *watcher;

static _Thread_local bool launch_is_next;

void watcher_flush(void) {
    if (watcher)
        watcher->flush();
}

void watcher_enter_call(void) {
    if (!watcher)
        return;

    if (!launch_is_next)
        watcher->flush();
    launch_is_next = false;
}

void watcher_expect_launch(void) {
    if (watcher)
        launch_is_next = true;
}
