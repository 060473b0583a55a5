/* Paths, and files that appear whole or not at all. */
#ifndef LATHE_BASE_FILE_H
#define LATHE_BASE_FILE_H

#include "base/text.h"

typedef struct {
    const char *data; /* followed by a NUL that the size leaves out */
    size_t size_bytes;
} Bytes;

/* Refuses a file of more than limit_bytes. */
bool file_read(Arena *arena, const char *path, size_t limit_bytes, Bytes *bytes, Error *err);
/* As file_read, without a leading byte-order mark and with CRLF and CR as LF. Refuses binary data. */
const char *file_read_text(Arena *arena, const char *path, size_t limit_bytes, Error *err);
bool file_write(const char *path, const void *bytes, size_t size_bytes, Error *err);
bool file_write_text(const char *path, const char *text, Error *err);
/* With its permissions. */
bool file_copy(const char *from, const char *to, Error *err);

/* A file with no name until it is committed, so that not even kill -9 leaves half of one. A device or a pipe, such as
 * /dev/stdout, is written directly. Every file that was opened is either committed or abandoned. */
typedef struct {
    int descriptor;
    bool is_stream;
    char path[4096], temporary[4096 + 32];
} NewFile;

bool new_file_open(NewFile *file, const char *path, Error *err);
bool new_file_write(NewFile *file, const void *bytes, size_t size_bytes, Error *err);
bool new_file_commit(NewFile *file, Error *err);
void new_file_abandon(NewFile *file);
/* One or the other. Returns whether the file now has its name. */
bool new_file_finish(NewFile *file, bool is_whole, Error *err);

bool file_exists(const char *path);
bool is_directory(const char *path);
bool same_file(const char *a, const char *b);
bool make_directories(const char *path, Error *err);
void remove_tree(const char *path);
/* Paths of a folder's entries, sorted, without hidden ones; none if it cannot be read. */
Strings directory_entries(Arena *arena, const char *directory);

/* An absolute `path`, or a directory of NULL or ".", gives `path` itself. */
const char *path_join(Arena *arena, const char *directory, const char *path);
const char *path_directory(Arena *arena, const char *path);
const char *path_name(const char *path);
const char *path_extension(const char *path);                /* with its dot, or "" */
bool has_extension(const char *path, const char *extension); /* in any case of letters */
const char *path_stem(Arena *arena, const char *path);
const char *path_absolute(Arena *arena, const char *path);
/* `path` as seen from `directory`. */
const char *path_relative(Arena *arena, const char *path, const char *directory);
/* A file of this installation, such as "share/lathe/suites", found from the running program or library. */
const char *install_path(Arena *arena, const char *relative);

#endif
