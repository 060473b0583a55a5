#include "device/translated/switches.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "device/translated/compat/coriander.h"

static bool is_set(const char *variable) {
    const char *value = getenv(variable);
    return value && *value && !equal(value, "0");
}

bool translated_switch_is_on(const char *name) {
    for (size_t i = 0; i < COUNT(coriander_switches); i++)
        if (equal(name, coriander_switches[i].name) && is_set(coriander_switches[i].alias))
            return true;
    return is_set(name);
}

KernelForm translated_forced_form(void) {
    static const char *const names[] = {[FORM_DIRECT] = "direct", [FORM_LOOPS] = "loops", [FORM_STEPS] = "steps"};
    for (KernelForm form = FORM_DIRECT; form < COUNT(names); form++)
        if (equal(getenv("LATHE_KERNEL_FORM"), names[form]))
            return form;
    return FORM_AUTOMATIC;
}

/* Anyone can write to /tmp, so these two follow no link and load only the user's own file. */

static bool write_dump(const char *path, const char *text, Error *err) {
    unlink(path);
    int descriptor = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
    if (descriptor < 0)
        return fail_errno(err, "cannot write %s", path);

    bool written = write(descriptor, text, strlen(text)) == (ssize_t)strlen(text);
    if (!written)
        fail_errno(err, "cannot write %s", path);
    close(descriptor);
    return written;
}

static const char *load_edited(Arena *arena, const char *path, Error *err) {
    struct stat status;
    if (lstat(path, &status) != 0) {
        fail_errno(err, "edited OpenCL is to be loaded, but %s cannot be read", path);
        return NULL;
    }
    if (!S_ISREG(status.st_mode) || status.st_uid != geteuid()) {
        fail(err, STATUS_BAD_INPUT, "edited OpenCL is to be loaded, but %s is not a plain file of yours", path);
        return NULL;
    }
    return file_read_text(arena, path, 256 << 20, err);
}

const char *translated_dump_texts(Arena *arena, BuildTexts texts, Error *err) {
    static atomic_uint build_count;
    const char *folder = getenv("TMPDIR");
    const char *stem = arena_format(arena, "%s/%u", folder && *folder ? folder : "/tmp", build_count++);

    if (translated_switch_is_on("LATHE_DUMP_PTX") &&
        !write_dump(arena_format(arena, "%s-device.ptx", stem), texts.ptx, err))
        return NULL;
    if (texts.passes && !write_dump(arena_format(arena, "%s-passes.txt", stem), texts.passes, err))
        return NULL;

    const char *path = arena_format(arena, "%s.cl", stem);
    if (translated_switch_is_on("LATHE_LOAD_OPENCL"))
        return load_edited(arena, path, err);
    if (translated_switch_is_on("LATHE_DUMP_OPENCL") && !write_dump(path, texts.opencl, err))
        return NULL;
    return texts.opencl;
}

/* The only text that this back end prints of its own, and only when the user's environment asks for it. */
void translated_dump_build_log(const char *kernel, const char *log) {
    if (translated_switch_is_on("LATHE_DUMP_BUILD_LOGS"))
        fprintf(stderr, "build log of %s:\n%s\n", kernel, log);
}
