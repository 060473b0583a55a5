#include "worker/devices.h"

#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/cache.h"
#include "memory/pool.h"

bool engine_choose(Engine *engine, DeviceChoice choice, Language language, DeviceInfo *info, Error *err) {
    /* Listing devices takes milliseconds, which a search would pay for each configuration. */
    bool is_usual = !memcmp(&choice, &engine->choice, sizeof choice);
    LIST_EACH (chosen, engine->chosen)
        if (is_usual && chosen->language == language) {
            *info = chosen->info;
            return true;
        }

    if (!device_select(choice, language, info, err))
        return false;
    if (is_usual)
        LIST_PUSH(&engine->arena, engine->chosen, (ChosenDevice){language, *info});
    return true;
}

DeviceState *engine_open_device(Engine *engine, const DeviceInfo *info, Error *err) {
    LIST_EACH (state, engine->devices) {
        const DeviceInfo *open = &(*state)->device->info;
        if (open->route == info->route && open->platform == info->platform && open->index == info->index)
            return *state;
    }

    Device *device = device_open(info, err);
    if (!device)
        return NULL;

    DeviceState *state = NEW(&engine->arena, DeviceState);
    *state = (DeviceState){.device = device, .host = &engine->host};
    LIST_PUSH(&engine->arena, engine->devices, state);
    return state;
}

void engine_drop_idle_buffers(Engine *engine) {
    pool_drop_idle(&engine->host);
    LIST_EACH (state, engine->devices)
        pool_drop_idle(*state);
}

void engine_drop_pinned_and_idle_buffers(Engine *engine) {
    pool_unpin_all(&engine->host);
    LIST_EACH (state, engine->devices)
        pool_unpin_all(*state);
    engine_drop_idle_buffers(engine);
}

void engine_close_devices(Engine *engine) {
    engine_drop_pinned_and_idle_buffers(engine);

    LIST_EACH (each, engine->devices) {
        DeviceState *state = *each;
        if (state->flush.size_bytes)
            ON_DEVICE(state, release, &state->flush);
        if (state->chunks)
            ON_DEVICE(state, release_pinned, state->chunks);

        arena_free(&state->arena);
        state->device->backend->close(state->device);
    }
}

static int open_lock_file(const char *path) {
    int descriptor = open(path, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
    if (descriptor >= 0)
        return descriptor;

    descriptor = open(path, O_RDONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0444);
    if (descriptor >= 0)
        fchmod(descriptor, 0444); /* whatever the umask, since other users lock it too */
    return descriptor;
}

int lock_device(const DeviceInfo *device, bool for_timing) {
    Arena arena = {0};
    Hash identity = {0};
    hash_add_string(&identity, device->identity);

    /* A GPU's lock serves all users of the machine. */
    const char *directory = device->is_gpu ? "/tmp" : cache_directory(&arena);
    Error ignored; /* then there is no lock */
    make_directories(directory, &ignored);
    int lock =
        open_lock_file(arena_format(&arena, "%s/.lathe-timing-%.16s.lock", directory, hash_hex(&arena, identity)));
    arena_free(&arena);

    flock(lock, for_timing ? LOCK_EX : LOCK_SH);
    return lock;
}

void unlock_device(int lock) {
    if (lock >= 0)
        close(lock);
}

void engine_begin_checking(Engine *engine, const DeviceInfo *device) {
    engine->check_lock = device->is_gpu ? lock_device(device, false) : -1;
}

void engine_end_checking(Engine *engine) {
    unlock_device(engine->check_lock);
    engine->check_lock = -1;
}

void engine_pause_checking(const Engine *engine) {
    if (engine->check_lock >= 0)
        flock(engine->check_lock, LOCK_UN);
}

void engine_resume_checking(const Engine *engine) {
    if (engine->check_lock >= 0)
        flock(engine->check_lock, LOCK_SH);
}
