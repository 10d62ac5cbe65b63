/* The parts of CRuby, 3.1 to 4.0, that its adapter uses. Functions are found by name when the
 * target starts, so that the build needs no Ruby. */
#ifndef JOSTLE_CRUBY_H
#define JOSTLE_CRUBY_H

#include "interpreter.h"

typedef uintptr_t VALUE;
typedef uintptr_t ID;

enum ruby_event {
    RUBY_LINE = 0x1,
    RUBY_CALL = 0x8,
    RUBY_RETURN = 0x10,
    RUBY_C_CALL = 0x20,
    RUBY_C_RETURN = 0x40,
    RUBY_RAISE = 0x80,
    RUBY_BLOCK_RETURN = 0x200,
    RUBY_FIBER_SWITCH = 0x1000
};

enum ruby_interrupt {
    RUBY_PENDING = 0x2, /* Thread#raise and Thread#kill */
    RUBY_POSTPONED_JOB = 0x4,
    RUBY_TRAP = 0x8,
    RUBY_TERMINATE = 0x10
};

struct ruby_stack {
    VALUE *base;
    size_t size;
    void *frame;
};

/* How rb_execution_context_t, of which each fiber has one, begins. */
struct ruby_context {
    struct ruby_stack stack;
    void *tag;
    uint32_t interrupts;
    uint32_t masked_interrupts;
};

/* How rb_trace_arg_t begins. */
struct ruby_trace {
    uint32_t event;
    struct ruby_context *context;
    void *frame;
    VALUE self;
    ID method; /* this and `owner` are set only for a method written in C */
    ID alias;
    VALUE owner;
    VALUE data;
};

#define RUBY_FUNCTIONS(X)                                                                         \
    X(void, rb_add_event_hook2, void (*)(VALUE, const struct ruby_trace *), uint32_t, VALUE, int) \
    X(int, rb_remove_event_hook, void (*)(VALUE, const struct ruby_trace *))                      \
    X(int, rb_postponed_job_register_one, unsigned, void (*)(void *), void *)                     \
    X(VALUE, rb_protect, VALUE (*)(VALUE), VALUE, int *)                                          \
    X(VALUE, rb_funcallv, VALUE, ID, int, const VALUE *)                                          \
    X(VALUE, rb_eval_string_protect, const char *, int *)                                         \
    X(void, rb_set_end_proc, void (*)(VALUE), VALUE)                                              \
    X(VALUE, rb_errinfo, void)                                                                    \
    X(void, rb_set_errinfo, VALUE)                                                                \
    X(VALUE, rb_iseqw_new, const void *)                                                          \
    X(void, rb_gc, void)                                                                          \
    X(VALUE, rb_gc_disable, void)                                                                 \
    X(VALUE, rb_gc_enable, void)                                                                  \
    X(void *, rb_nogvl, void *(*)(void *), void *, void (*)(void *), void *, int)                 \
    X(void, rb_gc_register_mark_object, VALUE)                                                    \
    X(VALUE, rb_thread_main, void)                                                                \
    X(VALUE, rb_thread_current, void)                                                             \
    X(VALUE, rb_path2class, const char *)                                                         \
    X(VALUE, rb_gv_get, const char *)                                                             \
    X(int, rb_thread_alone, void)                                                                 \
    X(void, rb_thread_schedule, void)                                                             \
    X(VALUE, rb_fiber_current, void)                                                              \
    X(VALUE, rb_fiber_scheduler_get, void)                                                        \
    X(VALUE, rb_fiber_scheduler_current, void)                                                    \
    X(VALUE, rb_fiber_scheduler_unblock, VALUE, VALUE, VALUE)                                     \
    X(const char *, rb_sourcefile, void)                                                          \
    X(int, rb_sourceline, void)                                                                   \
    X(int, rb_profile_frames, int, int, VALUE *, int *)                                           \
    X(VALUE, rb_profile_frame_path, VALUE)                                                        \
    X(VALUE, rb_profile_frame_absolute_path, VALUE)                                               \
    X(VALUE, rb_profile_frame_label, VALUE)                                                       \
    X(VALUE, rb_profile_frame_method_name, VALUE)                                                 \
    X(int, rb_frame_method_id_and_class, ID *, VALUE *)                                           \
    X(VALUE, rb_class_path_cached, VALUE)                                                         \
    X(VALUE, rb_obj_class, VALUE)                                                                 \
    X(ID, rb_intern, const char *)                                                                \
    X(void, rb_thread_check_ints, void)                                                           \
    X(const char *, rb_id2name, ID)                                                               \
    X(VALUE, rb_id2sym, ID)                                                                       \
    X(VALUE, rb_attr_get, VALUE, ID)                                                              \
    X(VALUE, rb_hash_lookup, VALUE, VALUE)                                                        \
    X(VALUE, rb_ary_entry, VALUE, long)                                                           \
    X(char *, rb_string_value_ptr, VALUE *)

struct ruby {
#define X(result, name, ...) result (*name)(__VA_ARGS__);
    RUBY_FUNCTIONS(X)
#undef X
    const VALUE *rb_cString, *rb_cArray, *rb_cHash, *rb_cRandom, *rb_cThread, *rb_cRactor;
    const int *ruby_api_version;
    VALUE nil, undefined;
};

extern struct ruby ruby;

/* The fiber that this thread runs, or NULL. */
extern __thread struct ruby_context *ruby_context;

/* cruby_process.c keeps what ties CRuby to one process out of the way. */

/* From `start`. */
void ruby_attach_process(void);
void ruby_attach_ractors(void);

/* At JOSTLE_BEGUN. */
void ruby_renew_process(void);

/* Once the virtual machine runs. */
void ruby_learn_uses_of_pid(void);

/* The script is over, and its threads' stacks may be gone. */
void ruby_end_script(bool passed);

/* Turns the following of the script's lines on or off. */
void ruby_set_tracing(bool on);

/* cruby_driver.c. Just before the script runs. */
void ruby_start_driver(void);

/* cruby_computing.c, for a run that has actions: at each line, and at any sign of other work. */
void ruby_count_line(const struct ruby_trace *trace);
void ruby_count_call(const struct ruby_trace *trace);
void ruby_end_computing(void);

/* cruby_inspect.c. None of these allocates or runs Ruby code, so a traced run may call them and
 * still do exactly what an untraced one does. */

/* "" for anything but a string. */
const char *ruby_text(VALUE value);

/* Whether one of the innermost few frames is a hook of the fiber scheduler. */
bool ruby_is_in_hook(void);

/* The stack of a fiber or thread that has ended is gone. */
bool ruby_has_frames(const struct ruby_context *context);

void ruby_note_backtrace(enum jostle_note_kind kind, const char *title);

/* This thread has just switched from the fiber `previous`, which may be NULL. */
void ruby_remember_fiber(const struct ruby_context *previous);

/* Once, in every run, before ruby_follow_tests. */
void ruby_prepare_tests(void);

/* For a call or return of a method. */
void ruby_follow_tests(const struct ruby_trace *trace);

/* cruby_steps.c: for any event, when jostle_script_wanted. */
void ruby_follow_step(const struct ruby_trace *trace);
uint32_t ruby_current_frame(void);

/* cruby_actions.c. All but the first are for a run that has actions. */

/* Once the virtual machine runs. */
void ruby_start_actions(void);

/* For a call or return of a method in Ruby. */
void ruby_keep_ractor(const struct ruby_trace *trace);

/* For any event, once there have been other threads. */
void ruby_follow_actions(const struct ruby_trace *trace);

enum ruby_position {
    RUBY_BEFORE_CHECK,
    RUBY_AFTER_CHECK, /* nothing has happened since one, so this is as good */
    RUBY_IN_OPERATOR  /* a check here is only there because the script is traced */
};

/* For every event. */
enum ruby_position ruby_follow_position(const struct ruby_trace *trace);

/* At an interrupt check; see actions_check. */
bool ruby_check(void);

#endif
