#include "interpreter.h"

#include "actions.h"
#include "computing.h"

#include <string.h>
#include <unistd.h>

enum {
    SLICE_LINES = 20000,
    /* About what those lines take, so that no timeout fires much earlier than it could. */
    SLICE_NANOSECONDS = 1000000,
    /* Thousands of steps, yet too short to matter to any timeout. */
    TURN_NANOSECONDS = 20000,
    MAX_TEST_NAME = 400
};

static const struct jostle_injector *injectors[ROLE_COUNT];
static const struct interpreter *attached;
static const char *lost_hooks; /* why, until it has been said */
static unsigned helper_threads, started_threads;
static char running_test[MAX_TEST_NAME], failed_test[MAX_TEST_NAME];

void interpreter_enlist(enum role role, const struct jostle_injector *injector)
{
    static bool tried;
    injectors[role] = injector;
    if (tried)
        return;
    tried = true;
    attached = cruby.attach() ? &cruby : cpython.attach() ? &cpython : NULL;
    if (attached)
        jostle_subscribe(JOSTLE_FAILED | (attached->begun ? JOSTLE_BEGUN : 0));
    if (attached && jostle_actions_wanted())
        jostle_subscribe(JOSTLE_POINT);
    if (attached || lost_hooks)
        jostle_subscribe(JOSTLE_WOKEN);
}

unsigned interpreter_script_threads(void)
{
    return started_threads > helper_threads ? started_threads - helper_threads : 0;
}

void interpreter_expect_helpers(unsigned count)
{
    helper_threads = count;
}

/* Without its hooks, the threads of a script switch only where they block. */
static void doubt_if_threaded(void)
{
    if (!lost_hooks || !interpreter_script_threads() || !injectors[ROLE_TIMESLICE])
        return;
    jostle_note(JOSTLE_DOUBT, lost_hooks, strlen(lost_hooks));
    lost_hooks = NULL;
}

void interpreter_doubt_threads(const char *why)
{
    lost_hooks = why;
    doubt_if_threaded();
}

void interpreter_lose_hooks(const char *why)
{
    interpreter_say(why);
    actions_lose_sight();
    interpreter_doubt_threads(why);
}

/* A forked child's first event looks like a thread's, but it has the process's id. */
static void count_thread(const struct jostle_event *event)
{
    if (strcmp(event->operation, "thread start") != 0)
        return;
    started_threads = gettid() == getpid() ? 0 : started_threads + 1;
    doubt_if_threaded();
}

/* A collector reads the clock and takes locks in the midst of any computation, and its own lines
 * are points too. */
static void end_computing(const char *operation)
{
    if (!actions_are_on() ||
        word_is_among((struct word){operation, strcspn(operation, " ")}, " clock line mutex "))
        return;
    computing_interrupt();
    if (attached->end_computing)
        attached->end_computing();
}

void interpreter_on_event(struct jostle_event *event)
{
    if (event->kind & (JOSTLE_POINT | JOSTLE_WOKEN))
        end_computing(event->operation);
    if (event->kind == JOSTLE_POINT)
        return;
    if (event->kind == JOSTLE_BEGUN) {
        attached->begun();
        return;
    }
    if (event->kind == JOSTLE_WOKEN) {
        count_thread(event);
        if (attached && attached->woken)
            attached->woken();
        return;
    }
    attached->note_backtraces();
    const char *test = running_test[0] ? running_test : failed_test;
    if (test[0])
        jostle_note(JOSTLE_TEST, test, strlen(test));
}

bool interpreter_has(enum role role)
{
    return injectors[role] != NULL;
}

bool interpreter_makes_choices(void)
{
    return injectors[ROLE_FINALIZER] || injectors[ROLE_TIMESLICE] || injectors[ROLE_STALE_UNBLOCK];
}

uint32_t interpreter_choose(enum role role, uint64_t site, uint32_t alternatives)
{
    return injectors[role] ? jostle_choose_at(injectors[role], site, alternatives) : 0;
}

uint64_t interpreter_file_key(const char *path)
{
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
    return word_hash((struct word){name, strlen(name)});
}

uint64_t interpreter_site(const char *path, uint64_t position)
{
    return interpreter_site_in(interpreter_file_key(path), position);
}

uint64_t interpreter_switch_site(const char *path, bool in_library, int line)
{
    return interpreter_site(path, in_library ? 0 : (uint64_t)line);
}

bool interpreter_slice_is_over(void)
{
    static __thread unsigned lines;
    return ++lines % SLICE_LINES == 0;
}

void interpreter_end_slice(void)
{
    jostle_end_slice(SLICE_NANOSECONDS);
}

bool interpreter_count_line(void)
{
    if (!interpreter_slice_is_over())
        return false;
    jostle_stall(SLICE_NANOSECONDS);
    return true;
}

void interpreter_let_others_run(void)
{
    jostle_stall(TURN_NANOSECONDS);
}

/* A thread takes over the slot of an ended one whose stack it has. When all are taken, the oldest
 * is shared, which only misleads the search. */
size_t interpreter_thread_slot(void)
{
    static const void *owners[THREAD_SLOTS];
    static size_t taken;
    for (size_t i = 0; i < THREAD_SLOTS && owners[i]; i++)
        if (owners[i] == __builtin_thread_pointer())
            return i;
    owners[taken % THREAD_SLOTS] = __builtin_thread_pointer();
    return taken++ % THREAD_SLOTS;
}

void interpreter_say(const char *text)
{
    jostle_note(JOSTLE_SUMMARY, text, strlen(text));
}

void interpreter_test_starts(const char *group, const char *separator, const char *name)
{
    jostle_format(running_test, sizeof running_test, "%s%s%s", group, separator, name);
}

void interpreter_test_ends(bool failed)
{
    if (failed && !failed_test[0])
        memcpy(failed_test, running_test, sizeof failed_test);
    running_test[0] = '\0';
}
