/* Stops following a Ruby script while it only computes; see computing.h.
 *
 * Code that has once been traced stays slow when the hook is gone, above all its arithmetic. But
 * ending a TracePoint that is aimed at some code fits that code to the hooks that are then set. */
#include "computing.h"
#include "cruby.h"

enum { FRAME_CODE = 2, MOST_CODES = 64, LAST_LINES = 2000 };

static const char fitter_source[] =
    "->(code) { TracePoint.new(:line, :return, :b_return) {}.then { |point| "
    "point.enable(target: code); point.disable } }";

static struct {
    VALUE fitter;
    unsigned lines_left; /* in which the code that runs is noted, before it is fitted */
    size_t count;
    const void *codes[MOST_CODES];
    VALUE wrapped[MOST_CODES];
    bool is_stopping;
} hot;

/* Only the thread that stopped the following takes it up, and asks once: later it may have ended.
 */
static __thread bool has_stopped;

static VALUE fit(VALUE code)
{
    return ruby.rb_funcallv(hot.fitter, ruby.rb_intern("call"), 1, &code);
}

/* While another thread is stopped inside the hook, CRuby only marks that as deleted, and goes on
 * making its events. Releases up to 3.2 export the set of those. */
static void end_unheard_events(void)
{
    uint32_t *events = jostle_exported("ruby_vm_event_flags");
    if (!events || !(*events & RUBY_LINE))
        return;
    const VALUE error = ruby.rb_errinfo();
    int failed = 0;
    const VALUE listener =
        ruby.rb_eval_string_protect("TracePoint.stat.each_value.find { |on, _| on > 0 }", &failed);
    if (failed)
        ruby.rb_set_errinfo(error);
    else if (listener == ruby.nil)
        *events = 0;
}

/* Thread#raise and Thread#kill wait, as a job's errors are discarded. */
static void fit_all(void)
{
    const uint32_t masked = ruby_context->masked_interrupts;
    const VALUE error = ruby.rb_errinfo();
    int failed = 0;
    ruby_context->masked_interrupts = UINT32_MAX;
    if (has_stopped && jostle_less_tracing_wanted())
        end_unheard_events();
    if (!hot.fitter)
        ruby.rb_gc_register_mark_object(hot.fitter =
                                            ruby.rb_eval_string_protect(fitter_source, &failed));
    for (size_t i = 0; i < hot.count; i++) {
        ruby.rb_protect(fit, hot.wrapped[i], &failed);
        if (failed)
            ruby.rb_set_errinfo(error);
    }
    ruby_context->masked_interrupts = masked;
}

static void stop(void *unused)
{
    (void)unused;
    hot.is_stopping = false;
    if (computing_begin(ruby.rb_thread_alone())) {
        has_stopped = true;
        ruby_set_tracing(false);
        fit_all();
    }
}

static void resume(void *unused)
{
    (void)unused;
    if (!computing_is_unseen() || !ruby_context)
        return;
    ruby_set_tracing(true);
    fit_all();
    computing_end();
}

/* Only a wrapper can be handed to Ruby, and it keeps the code alive. */
static void note_code(const void *code)
{
    size_t index = 0;
    while (index < hot.count && hot.codes[index] != code)
        index++;
    if (index < hot.count || index == MOST_CODES)
        return;
    hot.codes[hot.count++] = code;
    ruby.rb_gc_register_mark_object(hot.wrapped[index] = ruby.rb_iseqw_new(code));
}

void ruby_count_call(const struct ruby_trace *trace)
{
    if (hot.lines_left && jostle_less_tracing_wanted()) /* a built-in method has no lines */
        note_code(((const void *const *)trace->frame)[FRAME_CODE]);
}

void ruby_count_line(const struct ruby_trace *trace)
{
    if (hot.lines_left) {
        note_code(((const void *const *)trace->frame)[FRAME_CODE]);
        hot.is_stopping = --hot.lines_left == 0;
    } else if (computing_count(ruby.rb_sourceline()) && ruby.rb_fiber_scheduler_get() == ruby.nil) {
        hot.lines_left = LAST_LINES;
    }
    if (hot.is_stopping)
        ruby.rb_postponed_job_register_one(0, stop, NULL);
}

void ruby_end_computing(void)
{
    hot.lines_left = 0;
    if (has_stopped && computing_is_unseen())
        ruby.rb_postponed_job_register_one(0, resume, NULL);
    has_stopped = false;
}
