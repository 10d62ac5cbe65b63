#include "points.h"

#include "endings.h"
#include "protocol/thinning.h"
#include "runtime/base/text.h"
#include "runtime/core/access.h"
#include "runtime/core/choice.h"
#include "runtime/core/injection.h"
#include "runtime/core/scheduler.h"
#include "runtime/modules/modules.h"
#include "runtime/modules/unwind.h"
#include "scheduling.h"
#include "settling.h"

enum {
    /* Go relies on a fault for any address below this. */
    NIL_BYTES = 4096,
    /* A site that touches a stack is passed over for ever longer, up to this many hits. */
    MOST_PRIVATE_HITS = 1023,
    /* So is one of the library's, once this many hits have not been for the program's own code. */
    PATIENT_LIBRARY_HITS = 10000,
    /* Enough to get from a generator's state out through Rand.Intn. */
    MOST_LIBRARY_FRAMES = 5,
    TRY_NANOSECONDS = 10,
    /* The lea, push and call by which a patch reaches a hook. */
    HOOK_BYTES = 12
};

struct select_case {
    uintptr_t channel;
    uintptr_t element;
};

/* All that a point needs once the frame of its hook is gone. */
struct point {
    struct thread *thread;
    struct step step;
    bool gives_way;
    uint8_t hook;
    union {
        struct {
            struct access_frame access;
            uint64_t registers[SAVED_REGISTERS];
        };
        struct {
            const struct select_case *cases;
            size_t case_count;
        };
    };
};

/* A timer's function, for one, runs on the thread's own stack. */
static bool is_on_goroutine(const struct go_frame *frame)
{
    return GO_FIELD(uintptr_t, GO_FIELD(uintptr_t, frame->g, g_m), m_goroutine) == frame->g;
}

/* As canPreemptM decides in Go's runtime. */
static bool may_leave_thread(const struct go_frame *frame)
{
    enum { STATUS_RUNNING = 2, STATUS_SCANNED = 0x1000, PREEMPTER_STACK_BYTES = 640 };
    const uintptr_t g = frame->g, m = GO_FIELD(uintptr_t, g, g_m);
    const uintptr_t sp = (uintptr_t)go_frame_stack(frame);
    return !(go_frame_note(frame)->access.traits & TRAIT_UNSAFE) && GO_FIELD(uintptr_t, m, m_p) &&
           !GO_FIELD(int32_t, m, m_locks) && !GO_FIELD(int32_t, m, m_allocating) &&
           !GO_FIELD(size_t, m + sizeof(char *), m_preempt_off) &&
           (GO_FIELD(uint32_t, g, g_status) & ~(uint32_t)STATUS_SCANNED) == STATUS_RUNNING &&
           sp >= GO_FIELD(uintptr_t, g, g_stack_low) + PREEMPTER_STACK_BYTES;
}

static bool can_receive(uintptr_t channel)
{
    return GO_FIELD(uintptr_t, channel, channel_sender) ||
           GO_FIELD(size_t, channel, channel_count) || GO_FIELD(uint32_t, channel, channel_closed);
}

static bool can_send(uintptr_t channel)
{
    return GO_FIELD(uintptr_t, channel, channel_receiver) ||
           GO_FIELD(size_t, channel, channel_count) < GO_FIELD(size_t, channel, channel_room) ||
           GO_FIELD(uint32_t, channel, channel_closed);
}

static void pass_call(const struct point *point)
{
    struct thread *thread = point->thread;
    const struct step *step = &point->step;
    const struct visit *visit = schedule_point(thread, step, ASPECT_BEFORE);
    for (size_t i = 0; point->hook == GO_HOOK_SELECT && i < point->case_count; i++)
        if (point->cases[i].channel && point->cases[i].channel != step->object)
            event_log(thread, visit, point->cases[i].channel, 0);
    if (point->hook == GO_HOOK_TRY_RECEIVE && !(step->object && can_receive(step->object)))
        spin_look(thread, step->object, TRY_NANOSECONDS);
    else if ((operation_effects(step->operation) & (EFFECT_WRITE | EFFECT_LOCK)) == EFFECT_WRITE)
        spin_progress(thread);
}

static void pass(void *argument)
{
    struct point *point = argument;
    if (point->gives_way) {
        world->awaits_carrier = true;
        schedule_go_last(point->thread);
    }
    if (point->hook != GO_HOOK_NONE) {
        pass_call(point);
        return;
    }
    point->access.registers = point->registers;
    access_perform(point->thread, &point->access, &point->step);
}

/* `pc` is the instruction that comes next. False if the goroutine has left its thread. */
static bool reach(struct thread *self, struct go_frame *frame, struct point *point, uintptr_t pc)
{
    struct goroutine *goroutine = goroutine_of(self);
    point->thread = guest_of(self);
    if (!goroutine || goroutine->work) { /* one of the runtime's, or a call from a thread of C's */
        point->thread = self;
        pass(point);
        return true;
    }
    record_of(goroutine->thread)->state = THREAD_RUNNABLE; /* it may have been stalled */
    const bool may_leave = may_leave_thread(frame);
    /* Go's signal to preempt it only ever finds it in a hook, and is then ignored. */
    point->gives_way = may_leave && GO_FIELD(bool, frame->g, g_preempt);
    const struct cursor origin = {pc, (uintptr_t)go_frame_stack(frame), frame->rbp, true};
    if (goroutine_work(goroutine, &origin, may_leave, pass, point, sizeof *point))
        return true;
    scheduling_preempt(self, frame, pc);
    return false;
}

static bool may_block(uint32_t operation)
{
    return !(operation_effects(operation) & EFFECT_INSTRUCTION) &&
           (operation_effects(operation) & EFFECT_ACQUIRE || operation == OP_SLEEP) &&
           operation != OP_TIMER_SET;
}

/* A wait on a condition unlocks its mutex before it blocks. */
static void begin_call(struct thread *self, const struct step *step)
{
    struct goroutine *goroutine = goroutine_of(self);
    if (!goroutine || (goroutine->is_in_call && goroutine->call.operation == OP_COND_WAIT &&
                       !may_block(step->operation)))
        return;
    scheduling_finish_call(goroutine);
    goroutine->is_in_call = may_block(step->operation);
    goroutine->call = *step;
}

static void call_point(struct thread *self, struct go_frame *frame, struct point *point)
{
    const struct go_note *note = go_frame_note(frame);
    const uintptr_t resume = frame->spill->resume;
    struct goroutine *goroutine = goroutine_of(self);
    begin_call(self, &point->step);
    self->call_in_libc = true; /* an injector must not call into Go */
    if (scheduling_is_concurrent())
        injection_point(self, &point->step);
    const bool goes_on = reach(self, frame, point, go_note_instruction(note));
    if (point->step.operation != OP_PROCESS_EXIT || !goroutine)
        return;
    goroutine->is_exiting = true;
    if (!goes_on)
        goroutine->resume = resume - HOOK_BYTES;
}

static uint32_t longer_pass(const struct countdown *countdown)
{
    return (uint32_t)least(2UL * countdown->given + 1, MOST_PRIVATE_HITS);
}

/* Whether a map or an unguarded type is at work for the program's own code, and not for the
 * runtime, `testing` or some deep part of the library. */
static bool is_for_own_code(const struct go_frame *frame, uintptr_t pc)
{
    struct cursor cursor = {pc, (uintptr_t)go_frame_stack(frame), frame->rbp, true};
    readable_note((const void *)cursor.sp);
    for (int depth = 0; depth < MOST_LIBRARY_FRAMES && unwind_step_along(&cursor); depth++) {
        const enum go_code code = go_code_at(cursor.pc - 1);
        if (code == GO_OWN || code == GO_INNER)
            return code == GO_OWN;
    }
    return false;
}

/* True if the site is the library's, and this hit is no point. */
static bool passes_over_library(const struct go_frame *frame, uintptr_t pc,
                                struct countdown *countdown)
{
    static uint32_t idle_hits;
    const enum go_code code = go_code_at(pc);
    if (code != GO_UNGUARDED && code != GO_RUNTIME)
        return false;
    if (!edition_has(SINCE_GO_LIBRARY)) {
        access_pass_over(countdown, MAX_COUNTDOWN);
        return true;
    }
    if (is_for_own_code(frame, pc))
        return false;
    if (++idle_hits > PATIENT_LIBRARY_HITS)
        access_pass_over(countdown, longer_pass(countdown));
    return true;
}

void points_access(struct thread *self, struct go_frame *frame)
{
    const struct go_note *note = go_frame_note(frame);
    const uintptr_t pc = go_note_instruction(note), address = frame->rdi;
    const uint8_t operation = note->access.operation, traits = note->access.traits;
    struct countdown *countdown = go_note_countdown(note);
    struct point point = {.step = {module_site(module_at(pc), pc), operation, address, 0}};
    const bool is_after = traits & TRAIT_AFTER;
    const bool is_lock = !(operation_effects(operation) & EFFECT_INSTRUCTION);
    if (!scheduling_is_concurrent() && !(is_lock && go_code_at(pc) == GO_OWN)) {
        access_pass_over(countdown, MAX_COUNTDOWN);
        return;
    }
    if (!is_on_goroutine(frame) || passes_over_library(frame, pc, countdown))
        return;
    if (is_lock) {
        point.hook = GO_HOOK_OPERATION;
        call_point(self, frame, &point);
        return;
    }
    const uintptr_t low = GO_FIELD(uintptr_t, frame->g, g_stack_low);
    const bool is_private = address - low < GO_FIELD(uintptr_t, frame->g, g_stack_high) - low;
    if (is_after ? !access_awaits_end(guest_of(self), pc)
                 : address < NIL_BYTES && operation != OP_PAUSE)
        return;
    if (!is_after && is_private) {
        schedule_charge(guest_of(self), countdown->given / HITS_PER_STEP);
        access_pass_over(countdown, operation == OP_ATOMIC ? 0 : longer_pass(countdown));
        return;
    }
    point.step.extent = note->access.size;
    point.access =
        (struct access_frame){.address = address,
                              .countdown = countdown,
                              .operation = operation,
                              .after = is_after,
                              .may_spin = traits & TRAIT_MAY_SPIN,
                              .updates = traits & TRAIT_UPDATES,
                              .size = note->access.size,
                              .allowance = note->access.allowance,
                              .caller = {pc, (uintptr_t)go_frame_stack(frame), frame->rbp}};
    go_frame_save_registers(frame, point.registers);
    if (!is_after) {
        begin_call(self, &point.step);
        injection_access(self, &point.step, true);
    }
    reach(self, frame, &point, pc + (is_after ? note->length : 0));
}

static void describe_select(struct thread *self, struct go_frame *frame, struct point *point)
{
    const uint64_t sends = *go_frame_value(frame, 3), receives = *go_frame_value(frame, 4);
    point->cases = (const struct select_case *)*go_frame_value(frame, 0);
    point->case_count = sends + receives;
    point->step.object = 0;
    for (size_t i = 0; i < point->case_count && !point->step.object; i++)
        point->step.object = point->cases[i].channel;
    if (goroutine_of(self))
        goroutine_of(self)->select_sends = (uint32_t)sends + 1;
}

/* A goroutine that would end a process that is settling, as a watchdog does, only ends itself. */
static void leave_process(struct thread *self, struct go_frame *frame, bool succeeds)
{
    if (settling_has_begun() ? may_leave_thread(frame)
                             : succeeds && settling_begin(self, may_leave_thread(frame))) {
        goroutine_of(self)->has_exited = true;
        thread_move(guest_of(self), THREAD_BLOCKED, NULL);
        scheduling_preempt(self, frame, go_note_instruction(go_frame_note(frame)));
    }
}

void points_set_finalizer(const struct go_frame *frame)
{
    const uint64_t *stack = go_frame_stack(frame);
    struct cursor cursor = {*stack, (uintptr_t)(stack + 1), frame->rbp, false};
    if (scheduling_is_concurrent() || !edition_has(SINCE_GO_LIBRARY))
        return;
    while (go_code_at(cursor.pc - 1) == GO_RUNTIME && unwind_step_safely(&cursor))
        continue;
    if (go_code_at(cursor.pc - 1) == GO_OWN)
        scheduling_become_concurrent();
}

void points_panic(struct thread *self, struct go_frame *frame)
{
    if (goroutine_of(self) && is_on_goroutine(frame))
        leave_process(self, frame, false);
}

/* With -race an atomic is a call, which a method of sync/atomic may make for a lock's insides. */
static bool is_inner_atomic(const struct go_frame *frame)
{
    const uint64_t *stack = go_frame_stack(frame);
    struct cursor cursor = {*stack, (uintptr_t)(stack + 1), frame->rbp, false};
    return operation_effects(go_frame_note(frame)->access.operation) & EFFECT_INSTRUCTION &&
           go_code_at(cursor.pc) == GO_LIBRARY && unwind_step_safely(&cursor) &&
           go_code_at(cursor.pc) >= GO_INNER;
}

void points_call(struct thread *self, struct go_frame *frame)
{
    const struct go_note *note = go_frame_note(frame);
    const uint8_t hook = note->hook, operation = note->access.operation;
    const uintptr_t pc =
        hook == GO_HOOK_MAIN_RETURNS ? go_note_instruction(note) : *go_frame_stack(frame) - 1;
    const struct goroutine *goroutine = goroutine_of(self);
    const bool is_exit = operation == OP_PROCESS_EXIT;
    /* A goroutine that is alone can still lock itself out, and the story of that needs its calls.
     */
    const enum go_code last =
        scheduling_is_concurrent() || hook == GO_HOOK_SELECT ? GO_LIBRARY : GO_OWN;
    if (operation == OP_CHANNEL_SEND && !self->partner && !is_on_goroutine(frame))
        endings_note_tick(self);
    if (is_exit && !scheduling_is_concurrent())
        shared->processes[this_process].leaks_unchecked = false;
    if (!run_has_begun() || !is_on_goroutine(frame) ||
        (is_exit ? !scheduling_is_concurrent() : go_code_at(pc) > last || is_inner_atomic(frame)))
        return;
    struct point point = {.step = {module_site(module_at(pc), pc), operation, 0, 0}, .hook = hook};
    if (hook == GO_HOOK_SELECT)
        describe_select(self, frame, &point);
    else if (hook == GO_HOOK_TRY_RECEIVE)
        point.step.object = *go_frame_value(frame, 1);
    else if (hook == GO_HOOK_OPERATION && operation != OP_THREAD_CREATE)
        point.step.object = *go_frame_value(frame, 0);
    if (operation_effects(operation) & EFFECT_INSTRUCTION)
        point.step.extent = sizeof(uint32_t);
    if (!is_exit || !goroutine || !goroutine->is_exiting)
        call_point(self, frame, &point);
    if (is_exit && goroutine && goroutine == goroutine_of(self))
        leave_process(self, frame, hook == GO_HOOK_MAIN_RETURNS || *go_frame_value(frame, 0) == 0);
}

/* Go has shuffled the cases, and takes the first that is ready. A shuffle that depends on nothing
 * but the goroutine is as fair, and stays the same when the schedule changes elsewhere. */
void points_choose_case(struct thread *self, struct go_frame *frame)
{
    struct goroutine *goroutine = goroutine_of(self);
    if (!goroutine || !goroutine->select_sends)
        return;
    const size_t sends = goroutine->select_sends - 1, count = *go_frame_value(frame, 1);
    const struct select_case *cases = (const struct select_case *)*go_frame_value(frame, 0);
    uint16_t *order = (uint16_t *)*go_frame_value(frame, 3) - count;
    goroutine->select_sends = 0;
    uint32_t ready = 0, placed = 0;
    for (int round = 0; round < 2; round++) {
        for (size_t i = 0; i < count; i++) {
            const uintptr_t channel = cases[i].channel;
            if (channel && (i < sends ? can_send(channel) : can_receive(channel)) == (round == 0))
                order[placed++] = (uint16_t)i;
        }
        ready = round == 0 ? placed : ready;
    }
    if (ready < 2)
        return;
    scheduling_become_concurrent();
    const uint32_t value =
        choose_value(self, site_with_aspect(goroutine->call.site, ASPECT_CASE), OP_SELECT, ready);
    const uint32_t taken = (random_below(&goroutine->thread->random, ready) + value) % ready;
    const uint16_t first = order[taken];
    order[taken] = order[0];
    order[0] = first;
}

void points_poll(struct thread *self, const struct go_frame *frame)
{
    struct goroutine *goroutine = goroutine_of(self);
    if (!goroutine)
        return;
    const uint64_t *stack = go_frame_stack(frame);
    scheduling_finish_call(goroutine);
    goroutine->is_in_call = true;
    goroutine->call = (struct step){
        unwind_site(&(struct caller){*stack, (uintptr_t)(stack + 1), frame->rbp}), OP_POLL, 0, 0};
}
