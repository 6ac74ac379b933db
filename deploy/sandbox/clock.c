// Preloaded into the app, its database and the browser, so that they share a clock that a check can set.
//
// The wall clock is shifted by the nanoseconds in a small file, which every process maps. Reading it takes no
// system call, lock or allocation. libfaketime reads its file anew for each call, which took Chromium about 1 ms
// for a Date.now(), and it deadlocks in programs that use jemalloc, such as Valkey.

#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/timerfd.h>
#include <time.h>
#include <unistd.h>

#define SHIFT_FILE "/tmp/.triyoke-clock"
#define NANOSECONDS 1000000000
// The clock is never set before 1980, and no machine has been up for ten years. So a deadline's size tells its clock.
#define YEAR_1980 315532800

static const volatile int64_t *shift;
static __typeof__(clock_gettime) *real_clock_gettime;

__attribute__((constructor)) static void start(void) {
    real_clock_gettime = dlsym(RTLD_NEXT, "clock_gettime");
    int file = open(SHIFT_FILE, O_RDONLY | O_CLOEXEC);
    if (file < 0) return;
    void *mapped = mmap(NULL, sizeof *shift, PROT_READ, MAP_SHARED, file, 0);
    if (mapped != MAP_FAILED) shift = mapped;
    close(file);
}

// `time`, moved by the shift forward (1) or back (-1).
static struct timespec moved(struct timespec time, int direction) {
    int64_t by = shift ? *shift * direction : 0;
    int64_t nanoseconds = time.tv_nsec + by % NANOSECONDS + NANOSECONDS;
    int64_t seconds;
    // A deadline at the end of time stays there.
    if (__builtin_add_overflow(time.tv_sec, by / NANOSECONDS + nanoseconds / NANOSECONDS - 1, &seconds)) return time;
    return (struct timespec){seconds, nanoseconds % NANOSECONDS};
}

int clock_gettime(clockid_t clock, struct timespec *now) {
    // An allocator may ask before `start` has run.
    int result = real_clock_gettime ? real_clock_gettime(clock, now) : syscall(SYS_clock_gettime, clock, now);
    if (result == 0 && (clock == CLOCK_REALTIME || clock == CLOCK_REALTIME_COARSE)) *now = moved(*now, 1);
    return result;
}

int timespec_get(struct timespec *now, int base) {
    return base == TIME_UTC && clock_gettime(CLOCK_REALTIME, now) == 0 ? base : 0;
}

int gettimeofday(struct timeval *restrict out, void *restrict zone) {
    struct timespec now;
    int result = clock_gettime(CLOCK_REALTIME, &now);
    if (out) *out = (struct timeval){now.tv_sec, now.tv_nsec / 1000};
    if (zone) *(struct timezone *)zone = (struct timezone){0};
    return result;
}

time_t time(time_t *out) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    if (out) *out = now.tv_sec;
    return now.tv_sec;
}

// The kernel keeps the real time, so a deadline on the wall clock is moved back before a wait.
static struct timespec real_deadline(struct timespec deadline) {
    return deadline.tv_sec >= YEAR_1980 ? moved(deadline, -1) : deadline;
}

#define WAIT(name, parameters, ...)                                            \
    int name parameters {                                                      \
        static __typeof__(name) *real;                                         \
        if (!real) real = dlsym(RTLD_NEXT, #name);                             \
        struct timespec copy = at ? real_deadline(*at) : (struct timespec){0}; \
        if (at) at = &copy;                                                    \
        return real(__VA_ARGS__);                                              \
    }
#define AT const struct timespec *at

WAIT(clock_nanosleep, (clockid_t clock, int flags, AT, struct timespec *left), clock, flags, at, left)
WAIT(pthread_cond_clockwait, (pthread_cond_t *on, pthread_mutex_t *lock, clockid_t clock, AT), on, lock, clock, at)
WAIT(pthread_cond_timedwait, (pthread_cond_t *on, pthread_mutex_t *lock, AT), on, lock, at)
WAIT(pthread_mutex_timedlock, (pthread_mutex_t *lock, AT), lock, at)
WAIT(pthread_timedjoin_np, (pthread_t thread, void **result, AT), thread, result, at)
WAIT(sem_clockwait, (sem_t *on, clockid_t clock, AT), on, clock, at)
WAIT(sem_timedwait, (sem_t *on, AT), on, at)

int timerfd_settime(int timer, int flags, const struct itimerspec *wanted, struct itimerspec *before) {
    struct itimerspec real = {wanted->it_interval, real_deadline(wanted->it_value)};
    return syscall(SYS_timerfd_settime, timer, flags, &real, before);
}
