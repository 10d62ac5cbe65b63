/* CRuby starts by making descriptors, and a timer or a timer thread, that no two runs could share.
 * It has no use for them until it first waits or starts a thread. So they are made when the run
 * begins, and the libraries that load before that are loaded once for all runs. */
#include "cruby.h"

#include <fcntl.h>
#include <link.h>
#include <pthread.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum {
    MOST_KEPT = 8,
    /* Above any real pid, so that the places where CRuby keeps it can be found. */
    STAND_IN_PID = 0x3c5a96e1
};

#define ORIGINAL(name, replacement) ((__typeof__(&replacement))originals.name->original)

static struct {
    const struct jostle_symbol *ruby_init_stack, *ruby_init, *getpid, *eventfd, *epoll_create1,
        *epoll_ctl, *timer_create, *pthread_create, *clock_gettime;
} originals;

static bool postponing;

static struct {
    size_t descriptor_count, watch_count;
    struct kept_descriptor {
        int fd;
        int flags;
        bool is_epoll;
    } descriptors[MOST_KEPT];
    struct kept_watch {
        int epoll, fd;
        struct epoll_event event;
    } watches[MOST_KEPT];
    bool pid;
    timer_t *timer;
    clockid_t clock;
    struct sigevent expiry;
    pthread_t *thread;
    void *(*routine)(void *);
    void *argument;
} kept;

/* Where CRuby asks for its pid or the date, learnt by having it ask. */
static struct {
    const void **learning;
    /* Before 3.4 both are mixed into every random seed, and so into the order of tests. */
    const void *seed, *date_of_seed;
    const void *method, *variable; /* Process.pid and $$ */
} askers;

struct segment {
    uintptr_t start;
    size_t size;
};

static struct segment ruby_code;

static int find_segment(struct dl_phdr_info *module, size_t size, void *argument)
{
    (void)size;
    struct segment *segment = argument;
    for (size_t i = 0; i < module->dlpi_phnum; i++) {
        const ElfW(Phdr) *header = &module->dlpi_phdr[i];
        const uintptr_t start = module->dlpi_addr + header->p_vaddr;
        if (header->p_type == PT_LOAD && segment->start - start < header->p_memsz) {
            *segment = (struct segment){start, header->p_memsz};
            return 1;
        }
    }
    return 0;
}

static struct segment segment_at(uintptr_t address)
{
    struct segment segment = {address, 0};
    dl_iterate_phdr(find_segment, &segment);
    return segment;
}

/* Whatever else CRuby sets up begins the run, as it would in any program. */
static bool postpones(bool possible)
{
    if (postponing && !possible) {
        postponing = false;
        jostle_share_call(JOSTLE_NO_CALL);
    }
    return postponing;
}

/* Before 3.3, CRuby notes which process owns its timer, and often checks that it is still that one.
 * Until the run begins, both sides of that check get the stand-in. */
static pid_t get_pid(void)
{
    const void *caller = __builtin_return_address(0);
    if (askers.learning)
        *askers.learning = caller;
    if (askers.learning || caller == askers.seed)
        return 0;
    kept.pid = kept.pid || postponing;
    const bool checks_owner = kept.pid && !jostle_run_has_begun() &&
                              (uintptr_t)caller - ruby_code.start < ruby_code.size &&
                              caller != askers.method && caller != askers.variable;
    return checks_owner ? STAND_IN_PID : ORIGINAL(getpid, get_pid)();
}

/* A seed that held the date would differ between two searches, and with every step before it. */
static int read_clock(clockid_t clock, struct timespec *time)
{
    const void *caller = __builtin_return_address(0);
    const int result = ORIGINAL(clock_gettime, read_clock)(clock, time);
    if (askers.learning == &askers.seed && clock == CLOCK_REALTIME)
        askers.date_of_seed = caller;
    if (caller == askers.date_of_seed)
        *time = (struct timespec){0};
    return result;
}

void ruby_learn_uses_of_pid(void)
{
    askers.learning = &askers.seed;
    ruby.rb_funcallv(*ruby.rb_cRandom, ruby.rb_intern("srand"), 0, NULL);
    if (kept.pid) {
        askers.learning = &askers.method;
        ruby.rb_funcallv(ruby.rb_path2class("Process"), ruby.rb_intern("pid"), 0, NULL);
        askers.learning = &askers.variable;
        ruby.rb_gv_get("$$");
    }
    askers.learning = NULL;
}

static int make_eventfd(unsigned value, int flags)
{
    const bool keeps = postpones(value == 0 && kept.descriptor_count < MOST_KEPT);
    const int fd = ORIGINAL(eventfd, make_eventfd)(value, flags);
    if (keeps && fd >= 0)
        kept.descriptors[kept.descriptor_count++] = (struct kept_descriptor){fd, flags, false};
    return fd;
}

/* Libraries make one too, to see whether they can. It is empty until the run has begun. */
static int make_epoll(int flags)
{
    const bool has_room = kept.descriptor_count < MOST_KEPT;
    const bool early = !postpones(has_room) && has_room && !jostle_run_has_begun();
    if (early)
        jostle_share_call(SYS_epoll_create1);
    const int fd = ORIGINAL(epoll_create1, make_epoll)(flags);
    if (early)
        jostle_share_call(JOSTLE_NO_CALL);
    if (!jostle_run_has_begun() && fd >= 0)
        kept.descriptors[kept.descriptor_count++] = (struct kept_descriptor){fd, flags, true};
    return fd;
}

static int control_epoll(int epoll, int operation, int fd, struct epoll_event *event)
{
    if (!postpones(operation == EPOLL_CTL_ADD && kept.watch_count < MOST_KEPT))
        return ORIGINAL(epoll_ctl, control_epoll)(epoll, operation, fd, event);
    kept.watches[kept.watch_count++] = (struct kept_watch){epoll, fd, *event};
    return 0;
}

static int make_timer(clockid_t clock, struct sigevent *expiry, timer_t *timer)
{
    if (!postpones(expiry && !kept.timer))
        return ORIGINAL(timer_create, make_timer)(clock, expiry, timer);
    kept.timer = timer;
    kept.clock = clock;
    kept.expiry = *expiry;
    return 0;
}

static int make_thread(pthread_t *thread, const pthread_attr_t *attributes,
                       void *(*routine)(void *), void *argument)
{
    if (!postpones(!attributes && !kept.thread))
        return ORIGINAL(pthread_create, make_thread)(thread, attributes, routine, argument);
    kept.thread = thread;
    kept.routine = routine;
    kept.argument = argument;
    return 0;
}

static void renew_pid(void)
{
    const struct segment data = segment_at((uintptr_t)ruby.rb_cThread);
    pid_t *words = (pid_t *)(data.start - data.start % sizeof(pid_t));
    for (size_t i = 0; i < data.size / sizeof(pid_t); i++)
        if (words[i] == STAND_IN_PID)
            words[i] = ORIGINAL(getpid, get_pid)();
}

static void renew(void)
{
    for (size_t i = 0; i < kept.descriptor_count; i++) {
        const struct kept_descriptor *old = &kept.descriptors[i];
        if (old->is_epoll && epoll_wait(old->fd, &(struct epoll_event){0}, 1, 0) < 0)
            continue; /* it has been closed */
        const int fd = old->is_epoll ? make_epoll(old->flags) : make_eventfd(0, old->flags);
        dup3(fd, old->fd, old->flags & O_CLOEXEC);
        close(fd);
    }
    for (struct kept_watch *watch = kept.watches; watch < kept.watches + kept.watch_count; watch++)
        control_epoll(watch->epoll, EPOLL_CTL_ADD, watch->fd, &watch->event);
    if (kept.pid)
        renew_pid();
    if (kept.timer)
        make_timer(kept.clock, &kept.expiry, kept.timer);
    if (kept.thread) {
        make_thread(kept.thread, NULL, kept.routine, kept.argument);
        /* Once it waits, the main thread's calls have no rival, and are not worth searching. */
        interpreter_let_others_run();
    }
}

void ruby_renew_process(void)
{
    jostle_call(renew);
}

/* Finding the stack's bounds reads /proc/self/maps. */
static void find_stack(void *address)
{
    jostle_share_call(JOSTLE_ANY_CALL);
    ORIGINAL(ruby_init_stack, find_stack)(address);
    jostle_share_call(postponing ? JOSTLE_ANY_CALL : JOSTLE_NO_CALL);
}

static void initialize(void)
{
    jostle_skip_start_up(true);
    ruby_code = segment_at((uintptr_t)ruby.rb_gc);
    postponing = !jostle_run_has_begun();
    jostle_share_call(JOSTLE_ANY_CALL);
    ORIGINAL(ruby_init, initialize)();
    postpones(false);
    jostle_share_call(JOSTLE_NO_CALL);
    if (jostle_threads() > 1)
        interpreter_let_others_run();
    jostle_skip_start_up(false);
}

void ruby_attach_process(void)
{
    originals.ruby_init_stack = jostle_replace("ruby_init_stack", find_stack);
    originals.ruby_init = jostle_replace("ruby_init", initialize);
    originals.getpid = jostle_replace("getpid", get_pid);
    originals.eventfd = jostle_replace("eventfd", make_eventfd);
    originals.epoll_create1 = jostle_replace("epoll_create1", make_epoll);
    originals.epoll_ctl = jostle_replace("epoll_ctl", control_epoll);
    originals.timer_create = jostle_replace("timer_create", make_timer);
    originals.pthread_create = jostle_replace("pthread_create", make_thread);
    /* The schedules of earlier findings depend on the seeds that their dates gave. */
    if (jostle_actions_wanted() && ruby.ruby_api_version[0] == 3 && ruby.ruby_api_version[1] < 4)
        originals.clock_gettime = jostle_replace("clock_gettime", read_clock);
}
