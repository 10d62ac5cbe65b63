#include "injector_api.h"

#include "protocol/arch/kernel.h"
#include "runtime/arch/cpu.h"
#include "runtime/arch/residue.h"
#include "runtime/base/text.h"
#include "runtime/core/choice.h"
#include "runtime/core/clock.h"
#include "runtime/core/ending.h"
#include "runtime/core/injection.h"
#include "runtime/core/modes/deadlines.h"
#include "runtime/core/signals.h"
#include "runtime/core/timers.h"
#include "runtime/core/turn.h"
#include "runtime/core/wait.h"
#include "runtime/modules/exports.h"
#include "runtime/modules/modules.h"
#include "runtime/modules/unwind.h"

#include <errno.h>

enum { MAX_DESCRIPTION = 200, MAX_DEPTH = 4096, STATE_WORDS = 8 };

struct injector_states {
    uint64_t words[MAX_INJECTORS][STATE_WORDS];
};

static RUN_STATE(struct injector_states, injector_states);

_Static_assert(offsetof(struct jostle_symbol, original) ==
                   offsetof(struct symbol_binding, original),
               "a binding starts with a public symbol");

static struct {
    const struct symbol_binding *binding;
    void (*entered)(struct jostle_event *event);
    uint32_t injector;
    uint32_t option; /* a bit for the option that named it, or 0 */
} requests[MAX_SYMBOL_REQUESTS];

/* The thread's latest non-zero choice, as an index in the schedule. */
static __thread uint32_t latest_choice;

struct entry {
    struct thread *self; /* NULL in a thread that jostle does not control */
    bool entered;
};

static struct entry api_enter(void)
{
    const bool entered = runtime_enter() != NULL;
    return (struct entry){this_thread, entered};
}

static void api_leave(struct entry entry)
{
    if (entry.entered)
        runtime_leave(entry.self);
}

static struct step current_step(const struct thread *self, const struct caller *caller)
{
    const struct offer *offer = injection_current(self);
    if (offer->kind && offer->site != SITE_NONE)
        return (struct step){.site = offer->site, .operation = offer->operation};
    return (struct step){.site = unwind_site(caller), .operation = OP_HOOK};
}

/* At `site`, or for SITE_NONE where the current event or `caller` is. */
static uint32_t choose_for(const struct jostle_injector *injector, site_key site,
                           const struct caller *caller, uint32_t alternatives)
{
    const struct active_injector *active = injection_find(injector);
    if (!active || !this_thread || alternatives < 2)
        return 0;
    const struct entry entry = api_enter();
    uint32_t value = 0;
    if (active->setting) {
        const struct step step = site == SITE_NONE
                                     ? current_step(entry.self, caller)
                                     : (struct step){.site = site, .operation = OP_HOOK};
        value =
            choose_value(entry.self, site_with_aspect(step.site, ASPECT_INJECTOR + active->index),
                         step.operation, alternatives);
    } else {
        shared->totals.could_fire |= 1U << active->index;
    }
    if (value)
        latest_choice = shared->totals.fired - 1;
    api_leave(entry);
    return value;
}

void injector_api_note_choice(uint32_t fired)
{
    latest_choice = fired;
}

uint32_t jostle_choose(const struct jostle_injector *injector, uint32_t alternatives)
{
    return choose_for(injector, SITE_NONE, &CALLER(), alternatives);
}

uint32_t jostle_choose_at(const struct jostle_injector *injector, uint64_t site,
                          uint32_t alternatives)
{
    return choose_for(injector, site_address(hash_mix(hash_mix(0, site), 0)), NULL, alternatives);
}

void jostle_skip_start_up(bool skip)
{
    static bool skipping;
    if (skip == skipping || !this_thread)
        return;
    const struct entry entry = api_enter();
    if (!skip ||
        (choice_is_searching() && world->live.length == process_of(entry.self)->threads.length)) {
        skipping = skip;
        choice_set_searching(!skip);
    }
    api_leave(entry);
}

bool jostle_run_has_begun(void)
{
    return !shared || run_has_begun();
}

size_t jostle_format(char *buffer, size_t size, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const size_t length = text_vformat(buffer, size, format, arguments);
    va_end(arguments);
    return length;
}

bool jostle_traced(void)
{
    return shared && shared->plan.traced;
}

static void note(enum note_kind kind, const char *text, size_t length)
{
    const struct entry entry = api_enter();
    const bool of_choice = kind == NOTE_FAULT || kind == NOTE_INJECTION;
    if (entry.self)
        note_add(kind, of_choice ? latest_choice : entry.self->index, text, length);
    api_leave(entry);
}

void jostle_surcharge(uint32_t percent)
{
    if (shared)
        shared->totals.surcharge += percent;
}

void jostle_describe(const char *format, ...)
{
    if (!jostle_traced())
        return;
    char text[MAX_DESCRIPTION];
    va_list arguments;
    va_start(arguments, format);
    note(NOTE_FAULT, text, text_vformat(text, sizeof text, format, arguments));
    va_end(arguments);
}

void jostle_note(enum jostle_note_kind kind, const char *text, size_t length)
{
    static const enum note_kind kinds[] = {
        [JOSTLE_BACKTRACE] = NOTE_BACKTRACE, [JOSTLE_INJECTION] = NOTE_INJECTION,
        [JOSTLE_SUMMARY] = NOTE_SUMMARY,     [JOSTLE_TEST] = NOTE_TEST,
        [JOSTLE_DOUBT] = NOTE_DOUBT,         [JOSTLE_ENDED] = NOTE_ENDED,
        [JOSTLE_EXITS] = NOTE_EXITS};
    if (kind < COUNT_OF(kinds) &&
        (kind == JOSTLE_SUMMARY || kind == JOSTLE_DOUBT || jostle_traced()))
        note(kinds[kind], text, length);
}

void jostle_fail(const char *why)
{
    const struct entry entry = api_enter();
    if (!entry.self)
        __builtin_trap();
    note_add(NOTE_FAILURE, 0, why, strlen(why));
    run_end(entry.self, ENDING_INJECTOR);
}

static const struct injector_setting *find_option(const struct jostle_injector *injector,
                                                  const char *name, size_t *index)
{
    const struct active_injector *active = injection_find(injector);
    if (!active || !active->setting || !injector->options)
        return NULL;
    for (*index = 0; *index < MAX_INJECTOR_OPTIONS && injector->options[*index].name; ++*index)
        if (strcmp(injector->options[*index].name, name) == 0)
            return active->setting->given >> *index & 1 ? active->setting : NULL;
    return NULL;
}

const char *jostle_option(const struct jostle_injector *injector, const char *name)
{
    size_t index = 0;
    const struct injector_setting *setting = find_option(injector, name, &index);
    return setting ? setting->texts[index] : NULL;
}

uint64_t jostle_number(const struct jostle_injector *injector, const char *name, uint64_t otherwise)
{
    size_t index = 0;
    const struct injector_setting *setting = find_option(injector, name, &index);
    return setting ? setting->numbers[index] : otherwise;
}

void *jostle_run_state(const struct jostle_injector *injector)
{
    static uint64_t unused[STATE_WORDS];
    const struct active_injector *active = injection_find(injector);
    return active && active->setting ? injector_states->words[active->index] : unused;
}

static void stall_in(struct thread *self, void *wait)
{
    schedule_stall_begins();
    wait_block(self, wait);
    schedule_stall_ends();
}

static void stall(const struct entry entry, const struct caller *caller, uint64_t nanoseconds)
{
    /* About to block, a thread has already checked what it waits for, and must not miss a change.
     */
    if (entry.self && injection_current(entry.self)->kind != JOSTLE_WAIT) {
        struct wait wait = {.step = current_step(entry.self, caller),
                            .deadline = clock_deadline(CLOCK_MONOTONIC, false, nanoseconds),
                            .interruption = INTERRUPT_NEVER};
        const struct thread_record before = *record_of(entry.self);
        wait.step.object = before.object;
        schedule_aside(entry.self, stall_in, &wait);
    }
}

void jostle_stall(uint64_t nanoseconds)
{
    const struct entry entry = api_enter();
    stall(entry, &CALLER(), nanoseconds);
    api_leave(entry);
}

void jostle_end_slice(uint64_t nanoseconds)
{
    const struct entry entry = api_enter();
    if (!entry.self || !edition_has(SINCE_PATIENT_HOLDS) ||
        !schedule_end_slice(entry.self, nanoseconds))
        stall(entry, &CALLER(), nanoseconds);
    api_leave(entry);
}

bool jostle_had_runaway(void)
{
    return shared && shared->totals.runaways;
}

void jostle_stall_about(uint32_t milliseconds)
{
    const struct entry entry = api_enter();
    uint64_t nanoseconds = milliseconds * MILLISECOND;
    if (entry.self && edition_has(SINCE_TIED_STALLS)) {
        const uint64_t tied = time_until(deadlines_last_by(now() + nanoseconds));
        nanoseconds = tied + MILLISECOND > nanoseconds ? tied : nanoseconds;
    }
    stall(entry, &CALLER(), nanoseconds);
    api_leave(entry);
}

void jostle_time_out(const void *start, size_t size)
{
    const struct entry entry = api_enter();
    if (entry.self)
        LIST_FOR_EACH (thread, &world->timed, LINK_TIMED)
            if (thread->process == this_process && thread->sync_call.operation == OP_COND_WAIT &&
                thread->sync_call.object - (uintptr_t)start < size)
                wait_wake(thread, NULL, WAIT_TIMED_OUT);
    api_leave(entry);
}

bool jostle_deadline_within(uint64_t nanoseconds)
{
    return shared && time_until(clock_next_deadline()) <= nanoseconds &&
           time_until(deadlines_first(false)) <= nanoseconds;
}

uint32_t jostle_threads(void)
{
    return shared ? world->live.length : 0;
}

uint64_t jostle_handled_signals(void)
{
    const struct entry entry = api_enter();
    const uint64_t signals = entry.self ? signals_that_may_arrive(entry.self) : 0;
    api_leave(entry);
    return signals;
}

uint64_t jostle_next_timer(uint64_t signals)
{
    const uint64_t deadline = shared ? timers_next_signal(signals) : TIME_NEVER;
    return deadline == TIME_NEVER ? 0 : time_until(deadline) + 1;
}

void jostle_raise(int signal)
{
    const struct entry entry = api_enter();
    if (entry.self) {
        const siginfo_t info = {.si_signo = signal, .si_code = SI_USER};
        signals_note_injected(signal);
        signals_send(entry.self, this_process, record_of(entry.self)->tid, &info);
    }
    api_leave(entry);
}

static struct symbol_binding *request_symbol(const char *name, enum symbol_use use,
                                             void (*entered)(struct jostle_event *event))
{
    const struct active_injector *active = injection_starting();
    uint32_t index = 0;
    struct symbol_binding *binding =
        active ? modules_request_symbol(name, use, false, &index) : NULL;
    if (!binding)
        run_abandon("an injector asked for '%s' outside its start function, or for more than %d "
                    "symbols",
                    name, MAX_SYMBOL_REQUESTS);
    requests[index].binding = binding;
    requests[index].entered = entered;
    requests[index].injector = active->index;
    for (unsigned i = 0; i < MAX_INJECTOR_OPTIONS; i++)
        if (strcmp(active->setting->texts[i], name) == 0)
            requests[index].option |= 1U << i;
    return binding;
}

void injector_api_check_symbols(void)
{
    for (size_t i = 0; i < MAX_SYMBOL_REQUESTS; i++)
        if (requests[i].option && requests[i].binding->address)
            shared->control.symbols_found[requests[i].injector] |= requests[i].option;
}

const struct jostle_symbol *jostle_find(const char *name)
{
    return (const struct jostle_symbol *)request_symbol(name, SYMBOL_FIND, NULL);
}

const struct jostle_symbol *jostle_watch(const char *name,
                                         void (*entered)(struct jostle_event *event))
{
    return (const struct jostle_symbol *)request_symbol(name, SYMBOL_WATCH, entered);
}

const struct jostle_symbol *jostle_replace(const char *name, void *replacement)
{
    struct symbol_binding *binding = request_symbol(name, SYMBOL_REPLACE, NULL);
    binding->replacement = replacement;
    return (const struct jostle_symbol *)binding;
}

void on_function(uint32_t request, const struct function_frame *frame)
{
    residue_note(frame->caller.sp);
    struct thread *self = this_thread;
    if (!self || self->inside || !requests[request].entered)
        return;
    long args[6];
    memcpy(args, frame->args, sizeof args);
    struct jostle_event event = {.operation = operation_name(OP_HOOK), .args = args};
    call_keeping_vectors((void (*)(void *))requests[request].entered, &event);
}

void *jostle_exported(const char *name)
{
    return exports_find(name, false, NULL);
}

extern const char __start_jostle_calling[], __stop_jostle_calling[];

/* In a section of its own, so that its frames can be told. */
static __attribute__((noinline, section("jostle_calling"))) void call_out(void (*function)(void))
{
    call_keeping_vectors((void (*)(void *))function, NULL);
    __asm__ volatile(""); /* not a tail call */
}

unsigned jostle_depth(const struct jostle_symbol *function)
{
    const uintptr_t start = (uintptr_t)(function ? function->address : __start_jostle_calling);
    const size_t size = function ? function->size : (uintptr_t)__stop_jostle_calling - start;
    const struct entry entry = api_enter();
    unsigned calls = 0;
    struct cursor cursor = unwind_here();
    for (int depth = 0; entry.self && depth < MAX_DEPTH && unwind_step_safely(&cursor); depth++)
        calls += cursor.pc - !cursor.exact - start < size;
    api_leave(entry);
    return calls;
}

/* Whether the system call in hand comes from a function of libc's that the target called itself,
 * such as write, and not from one that is in the middle of something, such as printf. */
static bool is_plain_system_call(void)
{
    const struct entry entry = api_enter();
    unsigned library_frames = 0;
    struct cursor cursor = unwind_here();
    const struct module *module = NULL;
    while (library_frames < 2 && unwind_step_safely(&cursor) && (module = module_at(cursor.pc)) &&
           (module->role != MODULE_TARGET || module_is_library(module, cursor.pc)))
        library_frames += module->role != MODULE_RUNTIME;
    api_leave(entry);
    return module && module->role == MODULE_TARGET && !module_is_library(module, cursor.pc);
}

bool jostle_outside_libc(void)
{
    const struct thread *self = this_thread;
    const struct offer *offer = self ? injection_current(self) : NULL;
    return offer && (!offer->in_libc || (offer->kind == JOSTLE_POINT && is_plain_system_call()));
}

void jostle_call(void (*function)(void))
{
    struct thread *self = this_thread;
    const int error = errno;
    if (!self || !self->inside) {
        call_out(function);
        errno = error;
        return;
    }
    const struct suspended_offer before = injection_suspend(self);
    runtime_leave(self);
    call_out(function);
    runtime_enter();
    errno = error;
    injection_resume(self, &before);
}
