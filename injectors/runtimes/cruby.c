/* CRuby runs finalizers and switches threads only at its interrupt checks. So a choice made at a
 * line of the script acts through a postponed job, which CRuby runs at its next check. */
#include "cruby.h"

#include "actions.h"
#include "computing.h"
#include "script_file.h"
#include "test_driver.h"

#include <jostle_tests.h>
#include <string.h>
#include <unistd.h>

#define TITLE "Ruby backtrace"

enum { HOOK_TAKES_TRACE = 0x1 | 0x4, OFFLOAD_SAFE = 0x4, STACK_ROUNDING = 64 << 10 };

enum finalization { FINALIZE_NOTHING, FINALIZE_GARBAGE, FINALIZE_OFFLOADING };

struct ruby ruby;
__thread struct ruby_context *ruby_context;

static const struct jostle_symbol *options, *run_node, *scheduler_block, *operation_wait;
static bool running;          /* the virtual machine can be looked at */
static bool has_exited;       /* and it has been shut down */
static bool application_runs; /* it is past loading its libraries, which runs can share */
static bool had_threads;      /* what it does from then on can conflict with one that has ended */
static bool skipped_in_finalizer;
static VALUE is_stopped; /* Thread#stop?, whatever the script does to that name */

static struct {
    bool is_set;
    bool is_being_tested;
    bool fired;
    unsigned threads; /* in which it has fired */
} hook;
static __thread bool is_hooked;

/* The script that ran last. */
static struct {
    uint64_t file_key;
    bool in_library;
    bool is_spared;
} latest;

/* What this thread does at its next interrupt check. */
struct request {
    enum finalization finalization;
    bool switches;
    bool checks; /* it may be a point; see actions.h */
    bool chosen; /* the thread's latest choice asked for it */
};

static __thread struct request request;
static __thread enum { HOOK_UNKNOWN, HOOK_INSIDE, HOOK_OUTSIDE } hook_position;

static bool is_in_job(void)
{
    const uint32_t mask = RUBY_POSTPONED_JOB | RUBY_TRAP;
    return ruby_context && (ruby_context->masked_interrupts & mask) == mask;
}

static void *do_nothing(void *unused)
{
    return unused;
}

static bool may_collect(void)
{
    const bool was_off = ruby.rb_gc_disable();
    if (!was_off)
        ruby.rb_gc_enable();
    return !was_off;
}

/* Stands for a finalizer that closes or unlinks a file, as Tempfile's does. */
static VALUE offload(VALUE unused)
{
    ruby.rb_nogvl(do_nothing, NULL, NULL, NULL, OFFLOAD_SAFE);
    return unused;
}

/* A thread that is on its way to sleep has no time slice left to end. */
static VALUE end_time_slice(VALUE unused)
{
    const VALUE thread = ruby.rb_thread_current();
    if (!ruby.rb_funcallv(is_stopped, ruby.rb_intern("bind_call"), 1, &thread)) {
        interpreter_let_others_run();
        ruby.rb_thread_schedule();
    }
    return unused;
}

static void pass_point(void)
{
    if (ruby_check() && jostle_traced())
        ruby_note_backtrace(JOSTLE_INJECTION, TITLE);
}

/* An exception that another thread has raised in this one meanwhile arrives now, as it would have
 * at the check. */
static void pass_point_after_check(void)
{
    pass_point();
    struct ruby_context *context = ruby_context;
    if (!(context->interrupts & ~context->masked_interrupts & (RUBY_PENDING | RUBY_TERMINATE)))
        return;
    ruby.rb_thread_check_ints();
}

static void at_interrupt_check(void *unused)
{
    (void)unused;
    if (!is_in_job())
        return;
    const struct request wanted = request;
    request = (struct request){0};
    if (wanted.chosen && jostle_traced())
        ruby_note_backtrace(JOSTLE_INJECTION, TITLE);
    if (wanted.finalization == FINALIZE_GARBAGE && may_collect())
        ruby.rb_gc();

    /* A job's errors are discarded, so Thread#raise and Thread#kill must wait until it is over. */
    struct ruby_context *context = ruby_context;
    const uint32_t deferred = (RUBY_PENDING | RUBY_TERMINATE) & ~context->masked_interrupts;
    context->masked_interrupts |= deferred;
    if (wanted.checks)
        pass_point();
    if (wanted.switches)
        ruby.rb_protect(end_time_slice, ruby.nil, NULL);
    if (wanted.finalization == FINALIZE_OFFLOADING && may_collect())
        ruby.rb_protect(offload, ruby.nil, NULL);
    context->masked_interrupts &= ~deferred;
}

static bool is_in_hook(void)
{
    if (hook_position == HOOK_UNKNOWN)
        hook_position = ruby.rb_fiber_scheduler_get() != ruby.nil && ruby_is_in_hook()
                            ? HOOK_INSIDE
                            : HOOK_OUTSIDE;
    return hook_position == HOOK_INSIDE;
}

/* Each line of a hook is a site. The application's own lines share one, so that the hooks get
 * most of the search however large it is. */
static enum finalization choose_finalization(uint32_t event)
{
    if (!is_in_hook())
        return latest.in_library || !application_runs ? FINALIZE_NOTHING
                                                      : interpreter_choose(ROLE_FINALIZER, 0, 2);
    const uint64_t site =
        interpreter_site_in(latest.file_key, (uint64_t)ruby.rb_sourceline() << 16 | event);
    const bool offloads = operation_wait->address && ruby.rb_fiber_scheduler_current() != ruby.nil;
    return interpreter_choose(ROLE_FINALIZER, site, offloads ? 3 : 2);
}

/* A point needs a job, which inside a hook would let CRuby's own finalizers run; see below. */
static bool has_points(void)
{
    return actions_are_on() && !(interpreter_has(ROLE_FINALIZER) && is_in_hook());
}

static bool wants_point(void)
{
    return actions_are_on() && actions_want_check() && !latest.is_spared && has_points();
}

static void choose_request(uint32_t event)
{
    const char *path = ruby.rb_sourcefile();
    if (!path)
        return;
    const struct script_file *file = script_file_at(path);
    latest.file_key = file->key;
    latest.in_library = file->library_offset >= 0;
    latest.is_spared = driver_spares(script_file_library(file, path));
    if (latest.is_spared)
        return;
    application_runs =
        application_runs || jostle_run_has_begun() || (event == RUBY_RETURN && !latest.in_library);
    request.finalization = choose_finalization(event);
    request.chosen = request.finalization != FINALIZE_NOTHING;
    if (request.chosen) {
        jostle_describe("%s%s",
                        request.finalization == FINALIZE_GARBAGE
                            ? "collects garbage and runs its finalizers"
                            : "runs a finalizer that offloads a blocking operation",
                        is_in_hook() ? " inside a hook of the fiber scheduler" : "");
    } else if (!ruby.rb_thread_alone()) {
        jostle_skip_start_up(false);
        if (has_points())
            return;
        const uint64_t site =
            interpreter_switch_site(path, latest.in_library, ruby.rb_sourceline());
        request.chosen = interpreter_choose(ROLE_TIMESLICE, site, 2);
        request.switches = request.chosen || interpreter_count_line();
        if (request.chosen)
            jostle_describe("comes to the end of its time slice");
    }
}

/* When CRuby collects on its own depends on stale words in the stack, so it would not replay. Its
 * finalizers wait until a hook has returned, and those that run inside one are the search's. */
static void arm_next_check(uint32_t event)
{
    if (!request.chosen && !request.switches && !(event & (RUBY_C_CALL | RUBY_C_RETURN)))
        choose_request(event);
    request.checks = wants_point();
    ruby_context->masked_interrupts &= ~(uint32_t)RUBY_POSTPONED_JOB;
    if (request.chosen || request.switches || request.checks)
        ruby.rb_postponed_job_register_one(0, at_interrupt_check, NULL);
    else if (interpreter_has(ROLE_FINALIZER) && is_in_hook())
        ruby_context->masked_interrupts |= RUBY_POSTPONED_JOB;
}

static void on_trace(VALUE unused, const struct ruby_trace *trace)
{
    (void)unused;
    hook.threads += !is_hooked;
    is_hooked = hook.fired = true;
    if (hook.is_being_tested || computing_is_unseen())
        return;
    const struct ruby_context *previous = ruby_context;
    ruby_context = trace->context;
    if (trace->event == RUBY_FIBER_SWITCH) {
        request = (struct request){0};
        hook_position = HOOK_UNKNOWN;
        if (jostle_traced())
            ruby_remember_fiber(previous);
        return;
    }
    if (jostle_script_wanted())
        ruby_follow_step(trace);
    const bool of_method = trace->event & (RUBY_CALL | RUBY_RETURN);
    if (of_method && jostle_traced())
        ruby_follow_tests(trace);
    if (trace->event == RUBY_LINE && actions_are_on() && !is_in_job())
        ruby_count_line(trace);
    else if (trace->event == RUBY_CALL && actions_are_on() && !is_in_job())
        ruby_count_call(trace);
    if (of_method && actions_are_on())
        ruby_keep_ractor(trace);
    had_threads = had_threads || !ruby.rb_thread_alone();
    if (actions_are_on() && had_threads)
        ruby_follow_actions(trace);
    const enum ruby_position position =
        actions_are_on() ? ruby_follow_position(trace) : RUBY_BEFORE_CHECK;
    if (position == RUBY_AFTER_CHECK && !is_in_job() && wants_point())
        pass_point_after_check();
    if (position == RUBY_IN_OPERATOR && !is_in_job())
        ruby_context->masked_interrupts |= RUBY_POSTPONED_JOB;
    else if (trace->event != RUBY_CALL && !is_in_job())
        arm_next_check(trace->event);
    if (of_method && trace->self == ruby.rb_fiber_scheduler_get())
        hook_position = HOOK_UNKNOWN;
}

/* For the events that only an explanation needs. */
static void on_detail(VALUE unused, const struct ruby_trace *trace)
{
    (void)unused;
    ruby_follow_step(trace);
}

static VALUE block_with_stale_wakeup(VALUE scheduler, VALUE blocker, VALUE timeout)
{
    const char *path = ruby.rb_sourcefile();
    if (path && interpreter_choose(ROLE_STALE_UNBLOCK,
                                   interpreter_site(path, (uint64_t)ruby.rb_sourceline()), 2)) {
        jostle_describe("blocks a fiber that has a wakeup left over from an earlier wait");
        if (jostle_traced())
            ruby_note_backtrace(JOSTLE_INJECTION, TITLE);
        ruby.rb_fiber_scheduler_unblock(scheduler, blocker, ruby.rb_fiber_current());
    }
    return ((VALUE(*)(VALUE, VALUE, VALUE))scheduler_block->original)(scheduler, blocker, timeout);
}

struct operation {
    void *(*function)(void *);
    void *data;
    bool performed;
};

static void *perform(void *argument)
{
    struct operation *operation = argument;
    operation->performed = true;
    return operation->function(operation->data);
}

#define SKIPPED "Ruby's fiber scheduler reported a blocking operation as done, but never ran it"

/* An operation that is cancelled by an error does not return here. */
static VALUE wait_for_operation(VALUE scheduler, void *(*function)(void *), void *data,
                                void (*unblock)(void *), void *unblock_data, int flags, void *state)
{
    struct operation operation = {function, data, false};
    const VALUE result = ((__typeof__(&wait_for_operation))operation_wait->original)(
        scheduler, perform, &operation, unblock, unblock_data, flags, state);
    if (result == ruby.undefined || operation.performed || function == do_nothing)
        return result;
    if (!is_in_job()) {
        static char why[1024];
        const char *path = ruby.rb_sourcefile();
        jostle_format(why, sizeof why, SKIPPED ", at %s:%d", path ? path : "?",
                      ruby.rb_sourceline());
        jostle_fail(why);
    }
    /* The wait that the finalizer interrupted may now hang, which is the better finding. */
    skipped_in_finalizer = true;
    if (jostle_traced())
        ruby_note_backtrace(JOSTLE_BACKTRACE, "Where a finalizer's operation was skipped");
    return result;
}

/* Before 3.4 a random seed also depends on an address in the stack, and so on the size of the
 * environment. This skips to a round address, clearing what the collector would find on the way. */
#define SKIP_TO_ROUND_ADDRESS()                                                \
    const size_t gap = (uintptr_t)__builtin_frame_address(0) % STACK_ROUNDING; \
    explicit_bzero(__builtin_alloca(gap), gap)

/* Runs last at exit. Some releases turn every hook off when a Ractor is collected. A thread that
 * ran no line may have had none to run, so only a line of our own can tell. */
static void test_hook(VALUE unused)
{
    (void)unused;
    computing_end();
    if (!hook.is_set || hook.threads > interpreter_script_threads())
        return;
    hook.is_being_tested = true;
    hook.fired = false;
    ruby.rb_eval_string_protect("itself", NULL);
    hook.is_being_tested = false;
    if (!hook.fired)
        interpreter_lose_hooks(
            "Ruby stopped reporting the script's lines, as some releases do once a Ractor has been "
            "collected, so its threads got no switches; keep each Ractor in a variable, or test "
            "with another release");
}

void ruby_set_tracing(bool on)
{
    hook.is_set = on;
    if (!on) {
        ruby.rb_remove_event_hook(on_trace);
        if (jostle_script_wanted())
            ruby.rb_remove_event_hook(on_detail);
        return;
    }
    const uint32_t calls_of_c = RUBY_C_CALL | RUBY_C_RETURN;
    ruby.rb_add_event_hook2(on_trace,
                            RUBY_LINE | RUBY_CALL | RUBY_RETURN | RUBY_BLOCK_RETURN |
                                RUBY_FIBER_SWITCH | (actions_are_on() ? calls_of_c : 0),
                            ruby.nil, HOOK_TAKES_TRACE);
    if (jostle_script_wanted())
        ruby.rb_add_event_hook2(on_detail, RUBY_RAISE | (actions_are_on() ? 0 : calls_of_c),
                                ruby.nil, HOOK_TAKES_TRACE);
}

/* ruby_options loads RubyGems and whatever -r names, and compiles the script. */
static void *start_up(int count, char **arguments)
{
    SKIP_TO_ROUND_ADDRESS();
    jostle_skip_start_up(true);
    running = true;
    ruby_learn_uses_of_pid();
    ruby_prepare_tests();
    const VALUE name = ruby.rb_id2sym(ruby.rb_intern("stop?"));
    is_stopped = ruby.rb_funcallv(*ruby.rb_cThread, ruby.rb_intern("instance_method"), 1, &name);
    ruby.rb_gc_register_mark_object(is_stopped);
    ruby_start_actions();
    ruby.rb_set_end_proc(test_hook, ruby.nil);
    if (!tests_are_loading())
        ruby_set_tracing(true);
    void *script = ((void *(*)(int, char **))options->original)(count, arguments);
    jostle_skip_start_up(false);
    return script;
}

void ruby_end_script(bool passed)
{
    running = false;
    if (passed && skipped_in_finalizer)
        jostle_fail(SKIPPED " (a finalizer asked for it)");
}

static int run_script(void *script)
{
    SKIP_TO_ROUND_ADDRESS();
    if (tests_are_loading())
        ruby_start_driver();
    const int status = ((int (*)(void *))run_node->original)(script);
    has_exited = true;
    ruby_end_script(status == 0);
    return status;
}

static bool attach(void)
{
    if (!INTERPRETER_BIND(ruby, ruby_api_version))
        return false;
    const int version = 100 * ruby.ruby_api_version[0] + ruby.ruby_api_version[1];
    bool usable = version >= 301 && version <= 400 && INTERPRETER_BIND(ruby, rb_cString) &&
                  INTERPRETER_BIND(ruby, rb_cArray) && INTERPRETER_BIND(ruby, rb_cHash) &&
                  INTERPRETER_BIND(ruby, rb_cRandom) && INTERPRETER_BIND(ruby, rb_cThread) &&
                  INTERPRETER_BIND(ruby, rb_cRactor);
#define X(result, name, ...) usable = usable && INTERPRETER_BIND(ruby, name);
    RUBY_FUNCTIONS(X)
#undef X
    interpreter_expect_helpers(version >= 303); /* its timer */
    if (!usable) {
        interpreter_lose_hooks(
            "this Ruby is not CRuby 3.1 to 4.0, so its scripts got no finalizers and "
            "no thread switches; test with one that is");
        return false;
    }
    ruby.nil = version == 301 ? 0x08 : 0x04;
    ruby.undefined = version == 301 ? 0x34 : 0x24;
    jostle_script_attach();
    ruby_attach_process();
    ruby_attach_ractors();
    options = jostle_replace("ruby_options", start_up);
    run_node = jostle_replace("ruby_run_node", run_script);
    scheduler_block = jostle_replace("rb_fiber_scheduler_block", block_with_stale_wakeup);
    operation_wait =
        jostle_replace("rb_fiber_scheduler_blocking_operation_wait", wait_for_operation);
    return true;
}

/* CRuby keeps the native thread of an ended one for the next, and ends them all as it exits. */
static void note_backtraces(void)
{
    if (ruby_context && gettid() != getpid() && (has_exited || !ruby_has_frames(ruby_context))) {
        jostle_note(JOSTLE_ENDED, "", 0);
    } else if (running) {
        ruby_note_backtrace(JOSTLE_BACKTRACE, TITLE);
        suspended_note_all();
    }
}

const struct interpreter cruby = {.attach = attach,
                                  .begun = ruby_renew_process,
                                  .end_computing = ruby_end_computing,
                                  .note_backtraces = note_backtraces};
