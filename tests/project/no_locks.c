/* Loaded before the C library, this refuses every lock on a file under NO_LOCKS_IN with the error
   number NO_LOCKS_ERRNO, as a network share without locks does. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int refuses(int fd) {
    char link[64], path[4096] = "";
    const char *share = getenv("NO_LOCKS_IN");
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    if (readlink(link, path, sizeof path - 1) < 0 || strncmp(path, share, strlen(share))) return 0;
    errno = atoi(getenv("NO_LOCKS_ERRNO"));
    return 1;
}

int flock(int fd, int operation) {
    return refuses(fd) ? -1 : ((int (*)(int, int))dlsym(RTLD_NEXT, "flock"))(fd, operation);
}

int fcntl64(int fd, int command, ...) {
    va_list rest;
    va_start(rest, command);
    void *argument = va_arg(rest, void *);
    va_end(rest);
    if ((command == F_GETLK || command == F_SETLK || command == F_SETLKW) && refuses(fd)) return -1;
    return ((int (*)(int, int, ...))dlsym(RTLD_NEXT, "fcntl64"))(fd, command, argument);
}

int fcntl(int fd, int command, ...) __attribute__((alias("fcntl64")));
