/* Preloaded into a command and all that it starts. It counts the steps by which files come to be: the first write to
 * each, and every link, rename and new folder. At step $FAULT_STEP it does what $FAULT says:
 *   full       this step and all later ones fail for lack of space, a write after half of its bytes
 *   kill       SIGKILL for the command alone, which leads the session
 *   interrupt  SIGINT for its process group, as from a terminal
 * Only files under $FAULT_FOLDER count, and the file $FAULT_COUNTER holds the count. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static atomic_long *counter;
static long fault_step;
static pid_t command;
static const char *fault, *folder;

__attribute__((constructor)) static void start(void) {
    fault = getenv("FAULT");
    folder = getenv("FAULT_FOLDER");
    const char *step = getenv("FAULT_STEP"), *path = getenv("FAULT_COUNTER");
    if (!fault || !folder || !step || !path)
        abort();
    fault_step = strtol(step, NULL, 10);

    /* What the command starts may lead a session of its own. */
    char session[24];
    snprintf(session, sizeof session, "%d", getsid(0));
    setenv("FAULT_COMMAND", session, 0);
    const char *leader = getenv("FAULT_COMMAND");
    command = leader ? (pid_t)strtol(leader, NULL, 10) : getsid(0);

    int descriptor = open(path, O_RDWR);
    counter = mmap(NULL, sizeof *counter, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
    close(descriptor);
}

/* Returns whether the disk is full. */
static bool take_step(const char *path, bool counts) {
    if (!counter || (path[0] == '/' && strncmp(path, folder, strlen(folder)) != 0))
        return false;
    long step = counts ? ++*counter : *counter;
    if (strcmp(fault, "full") == 0 && step >= fault_step) {
        errno = ENOSPC;
        return true;
    }
    if (counts && step == fault_step) {
        kill(strcmp(fault, "kill") == 0 ? command : -command, strcmp(fault, "kill") == 0 ? SIGKILL : SIGINT);
        usleep(100000); /* so that the signal finds things as they are now */
    }
    return false;
}

static ssize_t write_at(int descriptor, const char *bytes, size_t size_bytes, off_t offset) {
    char link[64], path[4096] = "";
    struct stat info;
    snprintf(link, sizeof link, "/proc/self/fd/%d", descriptor);
    bool is_file = !fstat(descriptor, &info) && S_ISREG(info.st_mode) && readlink(link, path, sizeof path - 1) > 0;
    bool counts = is_file && (!info.st_size || fcntl(descriptor, F_GETFL) & O_APPEND);
    size_t part_bytes = counts && size_bytes > 1 ? size_bytes / 2 : 0;
    if (part_bytes && (offset < 0 ? syscall(SYS_write, descriptor, bytes, part_bytes)
                                  : syscall(SYS_pwrite64, descriptor, bytes, part_bytes, offset)) < 0)
        return -1;
    if (is_file && take_step(path, counts))
        return part_bytes ? (ssize_t)part_bytes : -1;
    ssize_t rest_bytes = offset < 0 ? syscall(SYS_write, descriptor, bytes + part_bytes, size_bytes - part_bytes)
                                    : syscall(SYS_pwrite64, descriptor, bytes + part_bytes, size_bytes - part_bytes,
                                              offset + (off_t)part_bytes);
    return rest_bytes < 0 ? -1 : (ssize_t)part_bytes + rest_bytes;
}

ssize_t write(int descriptor, const void *bytes, size_t size_bytes) {
    return write_at(descriptor, bytes, size_bytes, -1);
}

ssize_t pwrite(int descriptor, const void *bytes, size_t size_bytes, off_t offset) {
    return write_at(descriptor, bytes, size_bytes, offset);
}

int linkat(int from_folder, const char *from, int to_folder, const char *to, int flags) {
    return take_step(to, true) ? -1 : (int)syscall(SYS_linkat, from_folder, from, to_folder, to, flags);
}

int rename(const char *from, const char *to) {
    return take_step(to, true) ? -1 : (int)syscall(SYS_renameat2, AT_FDCWD, from, AT_FDCWD, to, 0);
}

int mkdir(const char *path, mode_t mode) {
    return take_step(path, true) ? -1 : (int)syscall(SYS_mkdirat, AT_FDCWD, path, mode);
}
