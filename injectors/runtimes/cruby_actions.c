/* A Ruby thread's locks, queues and variables; see actions.h. Like cruby_inspect.c this makes no
 * Ruby object and runs no Ruby code. */
#include "actions.h"
#include "cruby.h"

#include <string.h>

enum {
    TYPE_MASK = 0x1f,
    TYPE_OBJECT = 0x01,
    TYPE_ARRAY = 0x07,
    TYPE_HASH = 0x08,
    TYPE_STRUCT = 0x09,
    /* A frame's variables start with flags, and the address of the enclosing frame's below. */
    FRAME_VARIABLES = 4,
    VARIABLES_OUTERMOST = 0x2,
    VARIABLES_CAPTURED = 0x4,
    THREAD_DATA = 4,
    THREAD_BYTES = 384, /* that hold its status, in every release */
    STATUS_MASK = 0x3,
    STATUS_ASLEEP = 0x1,
    FAIL_IF_INTERRUPTED = 0x1,
    KNOWN_METHODS = 1021, /* a prime, as most ids are multiples of 16 apart */
    /* Enough to tell apart the callers of a gem's own `synchronize`. */
    CALLER_FRAMES = 6
};

enum effect {
    DOES_NOTHING,
    DOES_ACT, /* as its `kind` says */
    DOES_TRY,
    DOES_LOCK_FOR_BLOCK,
    DOES_NAME_CONDITION, /* for the Mutex#sleep that it calls */
    DOES_NAME_LOCK,
    DOES_LOOK,
    DOES_CHANGE,
    DOES_ACCESS /* the attribute of its name, if it is an accessor */
};

static const struct rule {
    const char *classes;
    const char *methods;
    enum effect effect;
    enum jostle_action_kind kind;
} rules[] = {
    {" Thread::Mutex Monitor ", " lock enter mon_enter ", DOES_ACT, JOSTLE_LOCK},
    {" Thread::Mutex Monitor ", " try_lock try_enter try_mon_enter mon_try_enter ", DOES_TRY,
     JOSTLE_LOCK},
    {" Thread::Mutex Monitor ", " synchronize mon_synchronize ", DOES_LOCK_FOR_BLOCK, JOSTLE_LOCK},
    {" Thread::Mutex Monitor ", " unlock exit mon_exit ", DOES_ACT, JOSTLE_UNLOCK},
    {" Thread::Mutex Monitor ", " locked? mon_locked? ", DOES_ACT, JOSTLE_READ},
    {" Thread::Mutex ", " sleep ", DOES_ACT, JOSTLE_AWAIT},
    {" Monitor ", " wait_for_cond ", DOES_NAME_LOCK, JOSTLE_LINE},
    {" Thread::ConditionVariable ", " wait ", DOES_NAME_CONDITION, JOSTLE_LINE},
    {" Thread::ConditionVariable ", " signal broadcast ", DOES_ACT, JOSTLE_NOTIFY},
    {" Thread::Queue Thread::SizedQueue ", " push << enq ", DOES_ACT, JOSTLE_PUT},
    {" Thread::Queue Thread::SizedQueue ", " pop shift deq ", DOES_ACT, JOSTLE_TAKE},
    {" Thread::Queue Thread::SizedQueue ", " close clear ", DOES_ACT, JOSTLE_WRITE},
    {" Thread::Queue Thread::SizedQueue ", " empty? size length closed? num_waiting ", DOES_ACT,
     JOSTLE_READ},
    {" Thread ", " join value ", DOES_TRY, JOSTLE_JOIN},
    {" Kernel ", " sleep ", DOES_ACT, JOSTLE_SLEEP},
};

/* These are instructions, with no check, until calls of C are traced. Then they are calls. */
#define OPERATORS " + - * / % == != < <= > >= << & | [] []= length size empty? nil? succ ! =~ "
#define OPERANDS " Integer Float String Symbol Array Hash Regexp NilClass BasicObject Kernel "

struct method {
    VALUE owner;
    ID id;
    const char *name;
    enum effect effect;
    enum jostle_action_kind kind;
    bool is_reentrant;
    bool is_operator; /* see OPERATORS */
};

static size_t status_offset; /* in rb_thread_t; 0 if it was not found */
static ID pass_id, new_id;

static __thread struct {
    VALUE thread;
    const void *frame;     /* that runs actions_line, if that is known */
    VALUE condition, lock; /* of the wait that it is entering */
    struct word condition_name;
    unsigned operators; /* in progress, with no Ruby code inside them */
    bool is_in_c;       /* its latest event was a call of C */
    bool has_checked;   /* and has come to a check since */
} own;

static unsigned type_of(VALUE value)
{
    return value % sizeof value || value == 0 || value == ruby.nil
               ? 0
               : *(const VALUE *)value & TYPE_MASK;
}

static bool is_collection(VALUE value)
{
    return type_of(value) == TYPE_ARRAY || type_of(value) == TYPE_HASH;
}

static struct word word_of(const char *text)
{
    return (struct word){text, strlen(text)};
}

static unsigned char *thread_bytes(void)
{
    return ((unsigned char *const *)ruby.rb_thread_current())[THREAD_DATA];
}

struct errand {
    void (*stop)(void);
    unsigned char *thread;
};

/* To Ruby, a thread without the global lock is asleep, and Thread#status would say so. */
static void *stop_awake(void *argument)
{
    const struct errand *errand = argument;
    errand->thread[status_offset] &= (unsigned char)~STATUS_MASK;
    errand->stop();
    return NULL;
}

static void without_lock(void *(*function)(void *), void *argument)
{
    struct ruby_context *context = ruby_context;
    const uint32_t masked = context->masked_interrupts;
    context->masked_interrupts = UINT32_MAX;
    ruby.rb_nogvl(function, argument, NULL, NULL, FAIL_IF_INTERRUPTED);
    context->masked_interrupts = masked;
}

static void step_aside(void (*stop)(void))
{
    without_lock(stop_awake, &(struct errand){stop, thread_bytes()});
}

static void *find_status(void *awake)
{
    const unsigned char *before = awake, *now = thread_bytes();
    for (size_t i = sizeof(VALUE); i < THREAD_BYTES && !status_offset; i += sizeof(uint32_t))
        if (!(before[i] & STATUS_MASK) && now[i] == (before[i] | STATUS_ASLEEP))
            status_offset = i;
    return NULL;
}

void ruby_start_actions(void)
{
    static struct script_runtime runtime = {
        .program = "ruby", .step_aside = step_aside, .frame = ruby_current_frame};
    if (!jostle_actions_wanted())
        return;
    unsigned char awake[THREAD_BYTES];
    memcpy(awake, thread_bytes(), sizeof awake);
    ruby.rb_nogvl(find_status, awake, NULL, NULL, 0);
    pass_id = ruby.rb_intern("pass");
    new_id = ruby.rb_intern("new");
    runtime.code = (const void *)ruby.rb_gc;
    if (status_offset)
        actions_start(&runtime);
}

static const char *absolute_path(void)
{
    VALUE frames[CALLER_FRAMES];
    int lines[CALLER_FRAMES];
    const int count = ruby.rb_profile_frames(0, CALLER_FRAMES, frames, lines);
    for (int i = 0; i < count; i++)
        if (lines[i]) /* a method in C has none */
            return ruby_text(ruby.rb_profile_frame_absolute_path(frames[i]));
    return "";
}

/* NULL in Ruby's built-in code, which counts as part of the line that called it. */
static struct source_line *current_line(void)
{
    const char *path = ruby.rb_sourcefile();
    return path && path[0] != '<'
               ? source_line_at(LANGUAGE_RUBY, path, ruby.rb_sourceline(), absolute_path)
               : NULL;
}

/* What a method's blocks share with it; 0 while none has been kept for later. */
static uintptr_t captured_variables(const struct ruby_trace *trace)
{
    const VALUE *variables = ((const VALUE *const *)trace->frame)[FRAME_VARIABLES];
    while (!(variables[0] & VARIABLES_OUTERMOST))
        variables = (const VALUE *)(variables[-1] & ~(VALUE)3);
    return variables[0] & VARIABLES_CAPTURED ? (uintptr_t)variables : 0;
}

static void follow_mention(const struct ruby_trace *trace, const struct mention *mention)
{
    struct word name = mention->root;
    const char first = name.text[0];
    const bool is_attribute = first == '@' && name.text[1] != '@';
    const bool is_global =
        !is_attribute && (first == '@' || first == '$' || (first >= 'A' && first <= 'Z'));
    const uintptr_t owner = is_attribute ? trace->self : is_global ? 1 : captured_variables(trace);
    if (!owner || mention->use & USE_CALL || word_is_among(name, " self "))
        return;
    const uint64_t part =
        word_hash((struct word){name.text + is_attribute, name.length - is_attribute});
    if (mention->use & USE_READ)
        actions_touch(false, owner, part, name);
    if (mention->use & USE_ASSIGN)
        actions_assign(trace->frame, owner, part, name);
}

static struct method method_of(VALUE owner, ID id)
{
    const char *name = ruby.rb_id2name(id);
    struct method method = {.owner = owner, .id = id, .name = name ? name : ""};
    const struct word class = word_of(ruby_text(ruby.rb_class_path_cached(owner)));
    for (const struct rule *rule = rules; rule < rules + sizeof rules / sizeof *rules; rule++) {
        if (word_is_among(class, rule->classes) &&
            word_is_among(word_of(method.name), rule->methods)) {
            method.effect = rule->effect;
            method.kind = rule->kind;
            method.is_reentrant = word_is_among(class, " Monitor ");
            if (method.is_reentrant)
                actions_hide_part("Init_monitor");
            return method;
        }
    }
    method.is_operator =
        word_is_among(class, OPERANDS) && word_is_among(word_of(method.name), OPERATORS);
    if (word_is_among(class, " Array Hash Enumerable "))
        method.effect = method_changes(word_of(method.name)) ? DOES_CHANGE : DOES_LOOK;
    else if (!word_is_among(class, " BasicObject Kernel Comparable Struct Exception "))
        method.effect = DOES_ACCESS;
    return method;
}

static const struct method *find_method(VALUE owner, ID id)
{
    static struct method known[KNOWN_METHODS];
    struct method *method = &known[(owner * 31 + id) % KNOWN_METHODS];
    if (method->owner != owner || method->id != id)
        *method = method_of(owner, id);
    return method;
}

static uint64_t hash_callers(void)
{
    VALUE frames[CALLER_FRAMES];
    int lines[CALLER_FRAMES];
    uint64_t hash = 0;
    for (int i = ruby.rb_profile_frames(0, CALLER_FRAMES, frames, lines); i-- > 0;)
        hash = hash * 8191 + (uint64_t)lines[i];
    return hash;
}

static struct word receiver_name(const struct method *method)
{
    const struct mention *mention = source_line_receiver(actions_line(), method->name);
    return mention ? mention->root : (struct word){0};
}

static void act(const struct method *method, enum jostle_action_kind kind, VALUE self)
{
    struct script_call call = {kind, self, 0, hash_callers(), receiver_name(method)};
    if (kind == JOSTLE_AWAIT) {
        call.name = own.condition ? own.condition_name : call.name;
        call.object = own.condition ? own.condition : self;
        call.lock = own.lock ? own.lock : self;
        own.condition = own.lock = 0;
    }
    actions_call(&call);
}

static void unlock(const struct method *method, VALUE self)
{
    if (!method->is_reentrant || actions_count_entries(self, -1) <= 1)
        act(method, JOSTLE_UNLOCK, self);
}

static void access_attribute(const struct method *method, VALUE self)
{
    struct word name = word_of(method->name);
    const bool assigns = name.length > 1 && name.text[name.length - 1] == '=';
    name.length -= assigns;
    if (type_of(self) == TYPE_OBJECT || type_of(self) == TYPE_STRUCT)
        actions_touch(assigns, self, word_hash(name), name);
}

static void enter_method(const struct method *method, VALUE self)
{
    switch (method->effect) {
    case DOES_NOTHING:
        break;
    case DOES_NAME_CONDITION:
        own.condition = self;
        own.condition_name = receiver_name(method);
        break;
    case DOES_NAME_LOCK:
        own.lock = self;
        break;
    case DOES_LOOK:
    case DOES_CHANGE:
        if (is_collection(self))
            actions_touch(method->effect == DOES_CHANGE, self, 0, receiver_name(method));
        break;
    case DOES_ACCESS:
        access_attribute(method, self);
        break;
    default:
        if (method->kind == JOSTLE_UNLOCK)
            unlock(method, self);
        else if (method->kind != JOSTLE_LOCK || !method->is_reentrant ||
                 actions_count_entries(self, 1) == 0)
            act(method, method->kind, self);
    }
}

/* A method that raises an exception returns nil. */
static void leave_method(const struct method *method, VALUE self, VALUE result)
{
    if (method->kind == JOSTLE_LINE)
        return;
    const bool failed = (result == ruby.nil || !result) &&
                        (method->effect == DOES_TRY ||
                         (method->effect == DOES_LOCK_FOR_BLOCK && actions_current_call()));
    actions_end_call(!failed);
    if (failed && method->is_reentrant)
        actions_count_entries(self, -1);
    else if (!failed && method->effect == DOES_LOCK_FOR_BLOCK)
        unlock(method, self);
}

static void follow_method(const struct ruby_trace *trace, VALUE owner, ID id)
{
    if (trace->event & (RUBY_CALL | RUBY_C_CALL))
        enter_method(find_method(owner, id), trace->self);
    else
        leave_method(find_method(owner, id), trace->self, trace->data);
    if (id == pass_id && trace->self == *ruby.rb_cThread && trace->event == RUBY_C_CALL)
        actions_yield();
}

/* Some releases turn every hook off when a Ractor is collected, so none ever is. Its own threads
 * have no hooks, and switch at the interpreter's locks. */
void ruby_keep_ractor(const struct ruby_trace *trace)
{
    ID id = 0;
    VALUE owner = 0;
    if (trace->self == *ruby.rb_cRactor && ruby.rb_frame_method_id_and_class(&id, &owner) &&
        id == new_id) {
        actions_lose_sight();
        if (trace->event == RUBY_RETURN)
            ruby.rb_gc_register_mark_object(trace->data);
    }
}

static void follow_c(const struct ruby_trace *trace)
{
    struct source_line *line = trace->frame != own.frame ? current_line() : NULL;
    if (line) {
        actions_resume(line);
        own.frame = trace->frame;
    }
    follow_method(trace, trace->owner, trace->method);
}

static void follow_ruby(const struct ruby_trace *trace)
{
    struct source_line *line = current_line();
    ID id = 0;
    VALUE owner = 0;
    if (!line) {
        if (trace->event & (RUBY_CALL | RUBY_RETURN) &&
            ruby.rb_frame_method_id_and_class(&id, &owner) && owner)
            follow_method(trace, owner, id);
        return;
    }
    actions_end_call(true);
    actions_end_line(trace->frame);
    own.frame = trace->event == RUBY_LINE ? trace->frame : NULL;
    if (trace->event == RUBY_LINE && actions_enter(line))
        for (size_t i = 0; i < line->mention_count; i++)
            follow_mention(trace, &line->mentions[i]);
}

void ruby_follow_actions(const struct ruby_trace *trace)
{
    if (own.thread != ruby.rb_thread_current())
        actions_name_thread(own.thread = ruby.rb_thread_current());
    if (trace->event & (RUBY_C_CALL | RUBY_C_RETURN))
        follow_c(trace);
    else
        follow_ruby(trace);
}

/* A method in C has its check just before its return is reported. An accessor has none, and that
 * shows, as it runs no job. */
enum ruby_position ruby_follow_position(const struct ruby_trace *trace)
{
    const bool had_check = !own.is_in_c || own.has_checked;
    const bool is_operator = trace->event & (RUBY_C_CALL | RUBY_C_RETURN) &&
                             find_method(trace->owner, trace->method)->is_operator;
    own.is_in_c = trace->event == RUBY_C_CALL;
    own.has_checked = false;
    if (trace->event == RUBY_C_CALL)
        own.operators += is_operator;
    else if (trace->event == RUBY_C_RETURN)
        own.operators -= is_operator && own.operators;
    else
        own.operators = 0;
    if (own.operators)
        return RUBY_IN_OPERATOR;
    return trace->event == RUBY_C_RETURN && had_check && !is_operator ? RUBY_AFTER_CHECK
                                                                      : RUBY_BEFORE_CHECK;
}

/* Inside a call, the point waits for its result. A thread that is on its way to sleep has none. */
bool ruby_check(void)
{
    own.has_checked = own.is_in_c;
    return !own.is_in_c && !actions_current_call() &&
           !(thread_bytes()[status_offset] & STATUS_MASK) && actions_check();
}
