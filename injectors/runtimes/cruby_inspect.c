#include "cruby.h"

#include <string.h>

enum { MAX_FRAMES = 256, HOOK_FRAMES = 12 };

static struct {
    ID run, name, spec_name, failures, metadata, exception;
    VALUE description;
} names;

static bool is_a(VALUE value, const VALUE *class)
{
    return ruby.rb_obj_class(value) == *class;
}

const char *ruby_text(VALUE value)
{
    return is_a(value, ruby.rb_cString) ? ruby.rb_string_value_ptr(&value) : "";
}

static bool is_hook_name(const char *name)
{
    static const char *const hooks[] = {"block",     "unblock",      "kernel_sleep",   "io_wait",
                                        "io_read",   "io_write",     "io_pread",       "io_pwrite",
                                        "io_select", "process_wait", "address_resolve"};
    for (size_t i = 0; i < sizeof hooks / sizeof hooks[0]; i++)
        if (strcmp(name, hooks[i]) == 0)
            return true;
    return false;
}

bool ruby_is_in_hook(void)
{
    VALUE frames[HOOK_FRAMES];
    const int count = ruby.rb_profile_frames(0, HOOK_FRAMES, frames, NULL);
    for (int i = 0; i < count; i++)
        if (is_hook_name(ruby_text(ruby.rb_profile_frame_label(frames[i]))))
            return true;
    return false;
}

bool ruby_has_frames(const struct ruby_context *context)
{
    return context && context->stack.base &&
           (size_t)((VALUE *)context->stack.frame - context->stack.base) < context->stack.size;
}

/* Methods written in C have no line. Like Ruby, shows the innermost at the line that called it. */
static void describe_stack(struct backtrace *backtrace, const char *title)
{
    static VALUE frames[MAX_FRAMES];
    static int lines[MAX_FRAMES];
    const int count = ruby.rb_profile_frames(0, MAX_FRAMES, frames, lines);
    backtrace_start(backtrace, title);
    for (int i = 0; i < count; i++) {
        if (!lines[i])
            continue;
        const bool calls_c = backtrace->frames == 0 && i > 0;
        backtrace_add(backtrace, ruby_text(ruby.rb_profile_frame_path(frames[i])), lines[i],
                      ruby_text(calls_c ? ruby.rb_profile_frame_method_name(frames[0])
                                        : ruby.rb_profile_frame_label(frames[i])));
    }
}

void ruby_note_backtrace(enum jostle_note_kind kind, const char *title)
{
    static struct backtrace backtrace;
    if (ruby_has_frames(ruby_context)) {
        describe_stack(&backtrace, title);
        backtrace_note(&backtrace, kind);
    }
}

void ruby_remember_fiber(const struct ruby_context *previous)
{
    suspended_remove(ruby_context);
    struct backtrace *backtrace =
        previous != ruby_context && ruby_has_frames(previous) ? suspended_add(previous) : NULL;
    if (!backtrace)
        return;
    /* Ruby walks only the current fiber's stack, so that fiber borrows the other's for a moment. */
    const struct ruby_stack own = ruby_context->stack;
    ruby_context->stack = previous->stack;
    describe_stack(backtrace, "Suspended Ruby fiber");
    ruby_context->stack = own;
    if (!backtrace->frames)
        suspended_remove(previous);
}

void ruby_prepare_tests(void)
{
    names.run = ruby.rb_intern("run");
    names.name = ruby.rb_intern("@NAME");
    names.spec_name = ruby.rb_intern("@name");
    names.failures = ruby.rb_intern("@failures");
    names.metadata = ruby.rb_intern("@metadata");
    names.exception = ruby.rb_intern("@exception");
    names.description = ruby.rb_id2sym(ruby.rb_intern("full_description"));
}

static const char *class_name(VALUE class)
{
    return ruby_text(ruby.rb_class_path_cached(class));
}

static void follow_minitest(VALUE test, bool starts)
{
    if (starts) {
        const VALUE class = ruby.rb_obj_class(test);
        const char *described = ruby_text(ruby.rb_attr_get(class, names.spec_name));
        interpreter_test_starts(described[0] ? described : class_name(class), "#",
                                ruby_text(ruby.rb_attr_get(test, names.name)));
        return;
    }
    const VALUE failures = ruby.rb_attr_get(test, names.failures);
    const VALUE first = is_a(failures, ruby.rb_cArray) ? ruby.rb_ary_entry(failures, 0) : ruby.nil;
    interpreter_test_ends(first != ruby.nil &&
                          strcmp(class_name(ruby.rb_obj_class(first)), "Minitest::Skip") != 0);
}

static void follow_rspec(VALUE example, bool starts)
{
    const VALUE metadata = ruby.rb_attr_get(example, names.metadata);
    if (!starts)
        interpreter_test_ends(ruby.rb_attr_get(example, names.exception) != ruby.nil);
    else if (is_a(metadata, ruby.rb_cHash))
        interpreter_test_starts("", "",
                                ruby_text(ruby.rb_hash_lookup(metadata, names.description)));
}

void ruby_follow_tests(const struct ruby_trace *trace)
{
    ID method = 0;
    VALUE owner = 0;
    if (!ruby.rb_frame_method_id_and_class(&method, &owner) || method != names.run || !owner)
        return;
    if (strcmp(class_name(owner), "Minitest::Test") == 0)
        follow_minitest(trace->self, trace->event == RUBY_CALL);
    else if (strcmp(class_name(owner), "RSpec::Core::Example") == 0)
        follow_rspec(trace->self, trace->event == RUBY_CALL);
}
