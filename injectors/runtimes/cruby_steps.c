/* Tells a detailed run what the script does: its lines, its calls on Ruby's own locks, queues and
 * threads, and its exceptions. Like cruby_inspect.c it allocates nothing and runs no Ruby code. */
#include "cruby.h"

#include <string.h>

enum { STEP_FRAMES = 48, KNOWN_FRAMES = 1024, LONGEST_NAME = 80 };

/* Ruby's own methods, be they in C or built in, are at the line that called them. */
static uint32_t number_of(uint32_t caller, VALUE frame, int line)
{
    const char *path = ruby_text(ruby.rb_profile_frame_path(frame));
    if (!path[0] || strncmp(path, "<internal:", strlen("<internal:")) == 0)
        return caller;
    return jostle_script_frame(caller, path, line, ruby_text(ruby.rb_profile_frame_label(frame)),
                               library_script(path) != NULL);
}

uint32_t ruby_current_frame(void)
{
    static struct known_frame {
        VALUE frame;
        uint32_t caller;
        int line;
        uint32_t number;
    } known[KNOWN_FRAMES];
    VALUE frames[STEP_FRAMES];
    int lines[STEP_FRAMES];
    uint32_t number = 0;
    for (int i = ruby.rb_profile_frames(0, STEP_FRAMES, frames, lines); i-- > 0;) {
        if (!lines[i])
            continue;
        struct known_frame *slot =
            &known[(frames[i] / sizeof(VALUE) + (size_t)number * 31 + (size_t)lines[i]) %
                   KNOWN_FRAMES];
        if (slot->frame != frames[i] || slot->caller != number || slot->line != lines[i])
            *slot = (struct known_frame){frames[i], number, lines[i],
                                         number_of(number, frames[i], lines[i])};
        number = slot->number;
    }
    return number;
}

static bool synchronises(const char *class)
{
    static const char *const classes[] = {
        "Thread::Mutex",      "Monitor", "Thread::ConditionVariable", "Thread::Queue",
        "Thread::SizedQueue", "Thread"};
    for (size_t i = 0; i < sizeof classes / sizeof *classes; i++)
        if (strcmp(class, classes[i]) == 0)
            return true;
    return false;
}

static void follow_method(const struct ruby_trace *trace)
{
    ID method = trace->method;
    VALUE owner = trace->owner;
    if (trace->event & (RUBY_CALL | RUBY_RETURN) &&
        !ruby.rb_frame_method_id_and_class(&method, &owner))
        return;
    const char *class = owner ? ruby_text(ruby.rb_class_path_cached(owner)) : "";
    const char *name = synchronises(class) ? ruby.rb_id2name(method) : NULL;
    /* On finding a deadlock, Ruby describes each thread from inside the last one's wait. */
    if (name && (strcmp(name, "to_s") == 0 || strcmp(name, "inspect") == 0))
        return;
    char text[LONGEST_NAME];
    if (name && jostle_format(text, sizeof text, "%s#%s", class, name))
        jostle_script_step(trace->event & (RUBY_CALL | RUBY_C_CALL) ? JOSTLE_SCRIPT_CALL
                                                                    : JOSTLE_SCRIPT_RETURN,
                           ruby_current_frame(), trace->self, text);
}

void ruby_follow_step(const struct ruby_trace *trace)
{
    static __thread VALUE known_thread;
    if (!jostle_run_has_begun())
        return;
    if (known_thread != ruby.rb_thread_current()) {
        known_thread = ruby.rb_thread_current();
        jostle_script_step(JOSTLE_SCRIPT_THREAD, ruby_current_frame(), known_thread, NULL);
    }
    if (trace->event == RUBY_LINE)
        jostle_script_step(JOSTLE_SCRIPT_LINE, ruby_current_frame(), trace->self, NULL);
    else if (trace->event == RUBY_RAISE)
        jostle_script_step(JOSTLE_SCRIPT_RAISE, ruby_current_frame(), trace->data,
                           ruby_text(ruby.rb_class_path_cached(ruby.rb_obj_class(trace->data))));
    else if (trace->event & (RUBY_CALL | RUBY_RETURN | RUBY_C_CALL | RUBY_C_RETURN))
        follow_method(trace);
}
