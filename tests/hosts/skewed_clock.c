/* Preloaded, this shifts the time of day by the seconds in the file SKEW_FILE, which may change at any moment.
 * libfaketime cannot: if it leaves the monotonic clock alone, Python's time.sleep fails. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

static int (*real_clock)(clockid_t, struct timespec *);
static volatile int64_t *skew;

int clock_gettime(clockid_t clock, struct timespec *now) {
    if (!real_clock) {
        int file = open(getenv("SKEW_FILE") ?: "/dev/zero", O_RDONLY);
        skew = mmap(NULL, sizeof *skew, PROT_READ, MAP_SHARED, file, 0);
        close(file);
        real_clock = dlsym(RTLD_NEXT, "clock_gettime");
    }
    int result = real_clock(clock, now);
    if (clock == CLOCK_REALTIME && skew != MAP_FAILED)
        now->tv_sec += *skew;
    return result;
}

int gettimeofday(struct timeval *restrict out, void *restrict zone) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    out->tv_sec = now.tv_sec;
    out->tv_usec = now.tv_nsec / 1000;
    return 0;
}

time_t time(time_t *out) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    if (out)
        *out = now.tv_sec;
    return now.tv_sec;
}
