#include "stage.h"

#include "runtime/arch/go_frames.h"
#include "runtime/arch/hooks.h"
#include "runtime/base/upcalls.h"
#include "runtime/core/modes/deadlines.h"
#include "runtime/core/modes/idle.h"
#include "runtime/core/turn.h"

#include <jostle.h>
#include <pthread.h>
#include <sys/mman.h>

enum { MOST_THREADS = 8, MOST_MARKS = 64 };

static void (*bodies[MOST_THREADS])(struct thread *self);
static char trail[MOST_MARKS + 1];
static size_t marks;

static void ignore_thread(struct thread *self)
{
    (void)self;
}

static void ignore(void)
{
}

const struct upcalls upcalls = {
    .beginning = ignore_thread,
    .deadline_reached = deadlines_expire,
    .all_waiting = idle_until_runnable,
    .all_spinning = idle_look_around,
    .let_data_settle = ignore_thread,
    .count_unsettled_data = ignore,
    .pay_timer_descriptors = ignore,
};

/* No code is patched, and no injector is on. */
bool on_syscall(struct syscall_frame *frame)
{
    cr_assert_fail("call %ld", frame->rax);
    return false;
}

void on_native_return(struct syscall_frame *frame)
{
    on_syscall(frame);
}

void on_go_syscall(struct go_frame *frame)
{
    cr_assert_fail("Go's code at %p", (void *)frame);
}

void on_go_native_return(struct go_frame *frame)
{
    on_go_syscall(frame);
}

void on_go_hook(struct go_frame *frame)
{
    on_go_syscall(frame);
}

void on_function(uint32_t request, const struct function_frame *frame)
{
    cr_assert_fail("function %u at %p", request, (const void *)frame);
}

bool on_reading(enum reading what, uint64_t *value)
{
    *value = what;
    return false;
}

__attribute__((used, section("jostle_injectors"))) static const void *const no_injector = NULL;

void stage_start(void)
{
    struct shared *segment = mmap(NULL, sizeof *segment, PROT_READ | PROT_WRITE,
                                  MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    cr_assert(segment != MAP_FAILED && segment_divide(segment));
    mode = controlled_mode;
    shared->settings.edition = LATEST_EDITION;
    shared->plan.effort_limit = UINT64_MAX;
    shared->control.lender = INDEX_NONE;
    this_thread = thread_new(NULL, process_new(INDEX_NONE));
    run_begin(this_thread);
}

static void *run_thread(void *thread)
{
    struct thread *self = thread;
    turn_await(self);
    bodies[self->index](self);
    thread_retire(self);
    gate_open(turn_bequeath(self));
    return NULL;
}

struct thread *stage_spawn(void (*body)(struct thread *self))
{
    struct thread *thread = thread_new(this_thread, 0);
    cr_assert_lt(thread->index, MOST_THREADS);
    bodies[thread->index] = body;
    cr_assert_eq(pthread_create(&(pthread_t){0}, NULL, run_thread, thread), 0);
    schedule_ready(thread);
    return thread;
}

void stage_mark(const struct thread *self)
{
    if (marks < MOST_MARKS)
        trail[marks++] = (char)('a' + self->index);
}

void stage_point(struct thread *self, uint64_t address)
{
    schedule_point(self, &(struct step){.site = site_make(1, ASPECT_BEFORE, address)},
                   ASPECT_BEFORE);
    stage_mark(self);
}

struct place stage_place(const struct thread *thread, uint64_t address, uint32_t occurrence)
{
    return (struct place){site_make(1, ASPECT_BEFORE, address), record_of(thread)->id, occurrence};
}

void stage_plan(struct intervention intervention)
{
    shared->planned[shared->plan.count] = (struct planned){intervention, shared->plan.count};
    shared->plan.count++;
}

enum wait_outcome stage_sleep(struct thread *self, uint64_t nanoseconds)
{
    return wait_block(self, &(struct wait){.deadline = now() + nanoseconds});
}

const char *stage_finish(void)
{
    stage_sleep(this_thread, 86400 * SECOND);
    return trail;
}
