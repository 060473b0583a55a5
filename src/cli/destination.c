#include "cli/destination.h"

#include <stdio.h>

#include "base/file.h"

bool destination_is_file(const char *path) {
    return path && !equal(path, "-") && !starts_with(path, "/dev/");
}

bool destination_spares(const char *path, Strings inputs, Error *err) {
    for (size_t i = 0; destination_is_file(path) && i < inputs.count; i++)
        if (inputs.items[i] && (equal(path, inputs.items[i]) || same_file(path, inputs.items[i])))
            return fail(err, STATUS_BAD_INPUT, "%s is an input, so it will not be written over", path);
    return true;
}

bool destination_check(const char *path, Strings inputs, Error *err) {
    NewFile file;
    if (!destination_is_file(path))
        return true;
    if (!destination_spares(path, inputs, err) || !new_file_open(&file, path, err))
        return false;
    new_file_abandon(&file);
    return true;
}

bool destination_write(const char *path, const char *text, Error *err) {
    if (!equal(path, "-"))
        return file_write_text(path, text, err);
    return (fputs(text, stdout) >= 0 && !fflush(stdout)) || fail_errno(err, "cannot write to standard output");
}
