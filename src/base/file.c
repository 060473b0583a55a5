#include "base/file.h"

#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <link.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* A pipe or a device does not say how much is to come, so the room doubles, but never past the limit. */
static bool read_all(Arena *arena, int descriptor, const char *path, size_t limit_bytes, Bytes *bytes, Error *err) {
    struct stat info;
    if (fstat(descriptor, &info))
        return fail_errno(err, "cannot read %s", path);

    char *data = NULL;
    size_t size_bytes = 0, room_bytes = 0;
    ssize_t got = 1;
    while (got > 0 && MAX(size_bytes, (size_t)info.st_size) <= limit_bytes) {
        if (size_bytes == room_bytes) {
            room_bytes = MIN(MAX(2 * room_bytes + 4096, (size_t)info.st_size), limit_bytes) + 1;
            char *grown = realloc(data, room_bytes);
            if (!grown) {
                free(data);
                return fail(err, STATUS_BAD_INPUT, "there is too little memory to read %s", path);
            }
            data = grown;
        }
        got = TEMP_FAILURE_RETRY(read(descriptor, data + size_bytes, room_bytes - size_bytes));
        size_bytes += (size_t)MAX(got, 0);
    }

    if (got < 0)
        fail_errno(err, "cannot read %s", path);
    else if (got)
        fail(err, STATUS_BAD_INPUT, "%s is larger than the limit of %s", path, format_bytes(arena, limit_bytes));
    if (got) {
        free(data);
        return false;
    }

    data[size_bytes] = '\0';
    arena_defer(arena, free, data);
    *bytes = (Bytes){data, size_bytes};
    return true;
}

bool file_read(Arena *arena, const char *path, size_t limit_bytes, Bytes *bytes, Error *err) {
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return fail_errno(err, "cannot read %s", path);
    bool ok = read_all(arena, descriptor, path, limit_bytes, bytes, err);
    close(descriptor);
    return ok;
}

const char *file_read_text(Arena *arena, const char *path, size_t limit_bytes, Error *err) {
    Bytes bytes;
    if (!file_read(arena, path, limit_bytes, &bytes, err))
        return NULL;
    if (strlen(bytes.data) != bytes.size_bytes) {
        fail(err, STATUS_BAD_INPUT, "%s is not UTF-8 text: it holds a NUL byte", path);
        return NULL;
    }

    char *text = (char *)bytes.data, *out = text;
    for (const char *in = text + (starts_with(text, "\xEF\xBB\xBF") ? 3 : 0); *in; in++)
        if (in[0] != '\r' || in[1] != '\n')
            *out++ = (char)(*in == '\r' ? '\n' : *in);
    *out = '\0';
    return text;
}

/* Even where such a name leads to a plain file, others have that file open, so it must not be replaced. */
static bool names_a_descriptor(const char *path) {
    return starts_with(path, "/dev/std") || starts_with(path, "/dev/fd/") ||
           (starts_with(path, "/proc/") && strstr(path, "/fd/"));
}

bool new_file_open(NewFile *file, const char *path, Error *err) {
    *file = (NewFile){0};
    struct stat info;
    bool exists = stat(path, &info) == 0;
    file->is_stream = exists && (!S_ISREG(info.st_mode) || names_a_descriptor(path));
    if (!exists || file->is_stream || !realpath(path, file->path)) /* a link keeps pointing where it did */
        snprintf(file->path, sizeof file->path, "%s", path);

    Arena arena = {0};
    const char *directory = path_directory(&arena, file->path);
    if (file->is_stream) {
        file->descriptor = open(path, O_WRONLY | O_APPEND | O_CLOEXEC);
    } else {
        file->descriptor = open(directory, O_TMPFILE | O_RDWR | O_CLOEXEC, 0666);
    }
    if (!file->is_stream && file->descriptor < 0) {
        /* NFS and some other file systems have no nameless files. */
        snprintf(file->temporary, sizeof file->temporary, "%s.%d.part", file->path, gettid());
        file->descriptor = open(file->temporary, O_CREAT | O_TRUNC | O_NOFOLLOW | O_RDWR | O_CLOEXEC, 0666);
    }

    bool ok = file->descriptor >= 0 || fail_errno(err, "cannot write %s", path);
    if (ok && exists && !file->is_stream)
        fchmod(file->descriptor, info.st_mode & 0777);
    arena_free(&arena);
    return ok;
}

bool new_file_write(NewFile *file, const void *bytes, size_t size_bytes, Error *err) {
    for (size_t done = 0; done < size_bytes;) {
        ssize_t written = write(file->descriptor, (const char *)bytes + done, size_bytes - done);
        if (written < 0 && errno != EINTR)
            return fail_errno(err, "cannot write %s", file->path);
        done += (size_t)MAX(written, 0);
    }
    return true;
}

static bool give_name(NewFile *file) {
    if (!file->temporary[0]) {
        char nameless[64];
        snprintf(nameless, sizeof nameless, "/proc/self/fd/%d", file->descriptor);
        if (linkat(AT_FDCWD, nameless, AT_FDCWD, file->path, AT_SYMLINK_FOLLOW) == 0)
            return true;

        /* A link cannot replace a file, but a rename can. */
        snprintf(file->temporary, sizeof file->temporary, "%s.%d.part", file->path, gettid());
        unlink(file->temporary);
        if (linkat(AT_FDCWD, nameless, AT_FDCWD, file->temporary, AT_SYMLINK_FOLLOW))
            return false;
    } else if (fsync(file->descriptor)) { /* NFS reports a full disk only now */
        return false;
    }
    return rename(file->temporary, file->path) == 0;
}

bool new_file_commit(NewFile *file, Error *err) {
    bool ok = file->is_stream || give_name(file) || fail_errno(err, "cannot write %s", file->path);
    new_file_abandon(file);
    return ok;
}

void new_file_abandon(NewFile *file) {
    close(file->descriptor);
    if (file->temporary[0])
        unlink(file->temporary);
}

bool new_file_finish(NewFile *file, bool is_whole, Error *err) {
    if (is_whole)
        return new_file_commit(file, err);
    new_file_abandon(file);
    return false;
}

bool file_write(const char *path, const void *bytes, size_t size_bytes, Error *err) {
    NewFile file;
    return new_file_open(&file, path, err) &&
           new_file_finish(&file, new_file_write(&file, bytes, size_bytes, err), err);
}

bool file_write_text(const char *path, const char *text, Error *err) {
    return file_write(path, text, strlen(text), err);
}

static bool copy_contents(int source, const char *from, NewFile *file, Error *err) {
    char chunk[1 << 16];
    for (;;) {
        ssize_t got = read(source, chunk, sizeof chunk);
        if (got == 0)
            return true;
        if (got < 0)
            return fail_errno(err, "cannot read %s", from);
        if (!new_file_write(file, chunk, (size_t)got, err))
            return false;
    }
}

bool file_copy(const char *from, const char *to, Error *err) {
    int source = open(from, O_RDONLY | O_CLOEXEC);
    if (source < 0)
        return fail_errno(err, "cannot read %s", from);

    NewFile file;
    bool ok = new_file_open(&file, to, err);
    if (ok) {
        struct stat info;
        if (!file.is_stream && fstat(source, &info) == 0)
            fchmod(file.descriptor, info.st_mode & 0777);
        ok = new_file_finish(&file, copy_contents(source, from, &file, err), err);
    }

    close(source);
    return ok;
}

bool file_exists(const char *path) {
    return access(path, F_OK) == 0;
}

bool is_directory(const char *path) {
    struct stat info;
    return stat(path, &info) == 0 && S_ISDIR(info.st_mode);
}

bool same_file(const char *a, const char *b) {
    struct stat first, second;
    return !stat(a, &first) && !stat(b, &second) && first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

bool make_directories(const char *path, Error *err) {
    if (is_directory(path))
        return true;

    Arena arena = {0};
    const char *parent = path_directory(&arena, path);
    bool ok = equal(parent, path) || make_directories(parent, err);
    if (ok && mkdir(path, 0777) != 0) {
        int cause = errno;
        ok = is_directory(path); /* another process may have made it meanwhile */
        errno = cause;
        if (!ok)
            fail_errno(err, "cannot create the folder %s", path);
    }
    arena_free(&arena);
    return ok;
}

static int remove_entry(const char *path, const struct stat *info, int kind, struct FTW *walk) {
    (void)info, (void)kind, (void)walk;
    remove(path);
    return 0;
}

void remove_tree(const char *path) {
    nftw(path, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

Strings directory_entries(Arena *arena, const char *directory) {
    Strings paths = {0};
    struct dirent **entries = NULL;
    int count = scandir(directory, &entries, NULL, alphasort);
    for (int i = 0; i < count; i++) {
        if (entries[i]->d_name[0] != '.')
            LIST_PUSH(arena, paths, arena_format(arena, "%s/%s", directory, entries[i]->d_name));
        free(entries[i]);
    }
    free(entries);
    return paths;
}

const char *path_join(Arena *arena, const char *directory, const char *path) {
    if (path[0] == '/' || !directory || !*directory || equal(directory, "."))
        return path;
    return arena_format(arena, "%s%s%s", directory, ends_with(directory, "/") ? "" : "/", path);
}

const char *path_directory(Arena *arena, const char *path) {
    const char *slash = strrchr(path, '/');
    if (!slash)
        return ".";
    return slash == path ? "/" : arena_copy(arena, path, (size_t)(slash - path));
}

const char *path_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

const char *path_extension(const char *path) {
    const char *name = path_name(path), *dot = strrchr(name, '.');
    return dot && dot != name ? dot : "";
}

bool has_extension(const char *path, const char *extension) {
    return strcasecmp(path_extension(path), extension) == 0;
}

const char *path_stem(Arena *arena, const char *path) {
    const char *name = path_name(path);
    return arena_copy(arena, name, strlen(name) - strlen(path_extension(name)));
}

const char *path_absolute(Arena *arena, const char *path) {
    char resolved[PATH_MAX];
    if (realpath(path, resolved))
        return arena_strdup(arena, resolved);
    if (path[0] == '/' || !getcwd(resolved, sizeof resolved))
        return path;
    return path_join(arena, resolved, path);
}

const char *path_relative(Arena *arena, const char *path, const char *directory) {
    Strings to = split(arena, path_absolute(arena, path), '/'),
            from = split(arena, path_absolute(arena, directory), '/');
    size_t shared = 0;
    while (shared < to.count && shared < from.count && equal(to.items[shared], from.items[shared]))
        shared++;

    Strings steps = {0};
    for (size_t i = shared; i < from.count; i++)
        if (*from.items[i])
            LIST_PUSH(arena, steps, "..");
    strings_add_array(arena, &steps, to.items + shared, to.count - shared);
    return steps.count ? strings_join(arena, steps, "/") : ".";
}

static char installation[PATH_MAX];

static void find_installation(void) {
    Arena arena = {0};
    Dl_info info;
    struct link_map *object = NULL;
    dladdr1(installation, &info, (void **)&object, RTLD_DL_LINKMAP);

    const char *self = path_absolute(&arena, object && *object->l_name ? object->l_name : "/proc/self/exe");
    snprintf(installation, sizeof installation, "%s", path_directory(&arena, path_directory(&arena, self)));
    arena_free(&arena);
}

/* Once only: after an upgrade has replaced the program, /proc no longer leads to it. */
const char *install_path(Arena *arena, const char *relative) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_installation);
    return path_join(arena, installation, relative);
}
