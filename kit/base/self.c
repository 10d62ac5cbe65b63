#include "self.h"

#include <glib.h>
#include <signal.h>
#include <time.h>

static volatile sig_atomic_t interruption;
static uint64_t start_time;
static uint64_t deadline; /* 0 for none */

static uint64_t monotonic_time(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

uint64_t self_elapsed(void)
{
    return monotonic_time() - start_time;
}

int self_interrupted(void)
{
    return interruption;
}

void self_resume(void)
{
    interruption = 0;
}

void self_set_deadline(uint64_t elapsed)
{
    deadline = elapsed;
}

bool self_is_overdue(void)
{
    return deadline && self_elapsed() > deadline;
}

char *self_installed_path(const char *relative)
{
    g_autofree char *self = g_file_read_link("/proc/self/exe", NULL);
    g_autofree char *path = g_build_filename(self ? self : "", "..", "..", relative, NULL);
    return g_canonicalize_filename(path, NULL);
}

static void on_interrupt(int signal)
{
    interruption = signal;
}

void self_start(void)
{
    start_time = monotonic_time();
    static const int signals[] = {SIGINT, SIGTERM, SIGHUP};
    for (size_t i = 0; i < G_N_ELEMENTS(signals); i++) {
        struct sigaction old;
        sigaction(signals[i], &(struct sigaction){.sa_handler = on_interrupt}, &old);
        if (signals[i] == SIGHUP && old.sa_handler == SIG_IGN) /* under nohup */
            sigaction(SIGHUP, &old, NULL);
    }
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    signal(SIGCHLD, SIG_DFL);
}
