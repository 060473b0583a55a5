#include "base/scratch.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/hash.h"

typedef struct {
    const char *path;
    int lock;
} Scratch;

/* nvcc hands the names of its files to a shell, so a $TMPDIR that a shell would act on is passed over. */
static const char *parent_directory(void) {
    const char *base = getenv("TMPDIR");
    return base && *base && !has_shell_characters(base) ? base : "/tmp";
}

/* It differs between machines, since those that share a file system may not see each other's locks. */
static const char *name_prefix(Arena *arena) {
    struct utsname machine = {0};
    Hash hash = {0};
    uname(&machine);
    hash_add_string(&hash, machine.nodename);
    return arena_format(arena, "lathe-%.8s-", hash_hex(arena, hash));
}

static int open_directory(const char *path) {
    return open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

static void remove_if_abandoned(const char *path) {
    int descriptor = open_directory(path);
    struct stat info;
    if (descriptor < 0)
        return;

    if (!fstat(descriptor, &info) && info.st_uid == geteuid() && !flock(descriptor, LOCK_EX | LOCK_NB))
        remove_tree(path);
    close(descriptor);
}

void remove_abandoned_directories(void) {
    Arena arena = {0};
    const char *prefix = name_prefix(&arena);

    DIR *listing = opendir(parent_directory());
    for (const struct dirent *entry; listing && (entry = readdir(listing));)
        if (starts_with(entry->d_name, prefix))
            remove_if_abandoned(path_join(&arena, parent_directory(), entry->d_name));
    if (listing)
        closedir(listing);
    arena_free(&arena);
}

static void release(void *object) {
    const Scratch *scratch = object;
    remove_tree(scratch->path);
    close(scratch->lock);
}

const char *temporary_directory(Arena *arena, Error *err) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, remove_abandoned_directories);

    /* Until it is locked a new folder looks abandoned, so another process may remove it. */
    for (;;) {
        char *path = arena_format(arena, "%s/%sXXXXXX", path_absolute(arena, parent_directory()), name_prefix(arena));
        if (!mkdtemp(path))
            break;
        Scratch scratch = {path, open_directory(path)};
        if (scratch.lock < 0 && errno != ENOENT)
            break;

        TEMP_FAILURE_RETRY(flock(scratch.lock, LOCK_SH));
        if (is_directory(path)) {
            arena_defer(arena, release, arena_copy(arena, &scratch, sizeof scratch));
            return path;
        }
        close(scratch.lock);
    }

    fail_errno(err, "cannot create a temporary folder in %s", parent_directory());
    return NULL;
}
