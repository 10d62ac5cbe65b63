/* Where a Python thread can be stopped; see actions.h. With a global lock, CPython switches threads
 * as a function starts, as a loop goes round, and after a call of C. Up to 3.9, and with no global
 * lock, it does so between any two lines too. */
#include "actions.h"
#include "cpython.h"
#include "script_file.h"
#include "test_driver.h"

#include <stdio.h>
#include <string.h>

enum { KEPT_FRAMES = 64, CALLER_FRAMES = 6, INSTRUCTION_IN_3_10 = 24, OWNER_IN_METHOD = 1 };
enum { MOST_UNJOINED = 128 };
enum { LONGEST_THREAD_NAME = 15 }; /* see jostle_name_thread */

struct frame {
    const PyObject *object;
    struct source_line *line; /* NULL in Python's own machinery */
    int number;               /* of its line */
    int instruction;
    bool has_raised; /* since its loop last went round */
    bool steps;      /* its line can be stopped at each instruction */
    bool is_spared;
    bool shakes_hands;
    bool signals; /* it uses a lock to wake a thread, not to guard anything */
};

struct frames {
    unsigned inner_locks; /* that it holds, of those taken in the machinery */
    unsigned depth;       /* counted from any frame, so it may wrap */
    struct frame frames[KEPT_FRAMES];
};

PER_THREAD(struct frames, own)

static struct frame *frame_at(unsigned outwards)
{
    return &own()->frames[(own()->depth - outwards) % KEPT_FRAMES];
}

static void step_aside(void (*stop)(void))
{
    void *thread = python.PyEval_SaveThread();
    stop();
    python.PyEval_RestoreThread(thread);
}

void python_start_actions(void)
{
    static struct script_runtime runtime = {
        .program = "python", .step_aside = step_aside, .frame = python_current_frame};
    runtime.code = (const void *)python.Py_IsInitialized;
    actions_start(&runtime);
    if (actions_are_on()) {
        python_prepare_variables();
        python_wrap_locks();
    }
}

static bool is_named(const char *name, const char *names)
{
    return word_is_among((struct word){name, strlen(name)}, names);
}

void python_describe_file(struct python_code *code, const char *path)
{
    enum { ORDINARY = 1, MACHINERY, LOCKING_MACHINERY };
    struct script_file *file = script_file_at(path);
    const char *library = script_file_library(file, path);
    if (!file->marks && library && is_named(library, " threading.py queue.py "))
        file->marks = LOCKING_MACHINERY;
    else if (!file->marks)
        file->marks =
            library &&
                    (library[0] == '<' ||
                     is_named(library, " weakref.py _weakrefset.py contextlib.py "
                                       "concurrent/futures/_base.py concurrent/futures/thread.py "))
                ? MACHINERY
                : ORDINARY;
    code->path = path;
    code->library = library;
    code->file_key = file->key;
    code->is_spared = driver_spares(library);
    code->is_machinery = file->marks != ORDINARY;
    code->takes_locks = file->marks == LOCKING_MACHINERY;
}

static uint64_t hash_callers(void)
{
    uint64_t hash = 0;
    for (unsigned i = 0; i < CALLER_FRAMES && frame_at(i)->object; i++)
        hash = hash * 8191 + (uint64_t)frame_at(i)->number;
    return hash;
}

/* The thing that the line is about, where that is plain: `with self.lock:` or `jobs.put(job)`. */
static struct word subject_of_line(void)
{
    const struct source_line *line = frame_at(0)->line;
    if (!line || line->mention_count != 1)
        return (struct word){0};
    const struct mention *mention = line->mentions;
    const bool has_member = mention->member.length && !(mention->use & USE_CALL);
    return (struct word){mention->root.text,
                         mention->root.length + (has_member ? 1 + mention->member.length : 0)};
}

static void report_call(enum jostle_action_kind kind, const PyObject *object)
{
    actions_call(
        &(struct script_call){kind, (uintptr_t)object, 0, hash_callers(), subject_of_line()});
}

bool python_report_lock(const PyObject *lock, bool takes, bool may_signal)
{
    if (frame_at(0)->is_spared || frame_at(0)->shakes_hands)
        return false;
    if (!may_signal || !frame_at(0)->signals)
        report_call(takes ? JOSTLE_LOCK : JOSTLE_UNLOCK, lock);
    else if (takes)
        report_call(JOSTLE_OTHER_WAIT, NULL);
    return true;
}

void python_count_lock(int change, bool may_signal)
{
    if (!frame_at(0)->line && !(may_signal && frame_at(0)->signals) &&
        (change > 0 || own()->inner_locks))
        own()->inner_locks += (unsigned)change;
}

/* To stop with one of the machinery's locks in hand would only make the others wait for it. */
static void check(void)
{
    if (!frame_at(0)->is_spared && (frame_at(0)->line || !own()->inner_locks) && actions_check() &&
        jostle_traced())
        python_note_traceback(JOSTLE_INJECTION);
}

static int instruction_of(PyObject *frame)
{
    return python.PyFrame_GetLasti ? python.PyFrame_GetLasti(frame)
           : python.version == 310 ? ((const int *)frame)[INSTRUCTION_IN_3_10]
                                   : 0;
}

static void start_frame(PyObject *object, const struct python_code *code)
{
    /* Starting a thread takes a handshake, whose order means nothing to the script. */
    const bool shakes_hands =
        code->is_machinery &&
        (frame_at(1)->shakes_hands || is_named(code->name, " start _bootstrap_inner ")) &&
        strcmp(code->name, "run") != 0;
    *frame_at(0) = (struct frame){
        .object = object,
        .shakes_hands = shakes_hands,
        .instruction = instruction_of(object),
        .is_spared = code->is_spared,
        .signals = code->is_machinery &&
                   is_named(code->name, " wait notify _wait_for_tstate_lock _set_tstate_lock ")};
}

/* Whether the line is to be reported. */
static bool enter_line(const struct python_code *code, int number)
{
    struct frame *frame = frame_at(0);
    frame->number = number;
    frame->steps = false;
    frame->line = code->is_machinery || code->is_spared
                      ? NULL
                      : source_line_at(LANGUAGE_PYTHON, code->path, number, NULL);
    if (!frame->line)
        actions_count_line();
    return frame->line && actions_enter(frame->line);
}

/* From 3.13, the jump back from an exception's handler is no check. */
static bool goes_round(PyObject *object)
{
    struct frame *frame = frame_at(0);
    const int before = frame->instruction;
    frame->instruction = instruction_of(object);
    if (frame->instruction > before)
        return false;
    const bool left_handler = frame->has_raised && python.version >= 313;
    frame->has_raised = false;
    return !left_handler;
}

/* Returns whether it may have a check that no event shows, with something at stake. */
static bool follow_line(PyObject *object, const struct python_code *code, int number)
{
    actions_end_line(object);
    const bool is_reported = enter_line(code, number);
    if (python.is_free_threaded || python.version == 309 || goes_round(object))
        check();
    if (!is_reported)
        return false;
    struct frame *frame = frame_at(0);
    const struct line_traits traits = python_follow_variables(object, code->object, frame->line);
    /* Code without a source is the script only under -c. Otherwise some library has made it. */
    static bool script_has_source;
    script_has_source |= !code->library && frame->line->text;
    const bool is_unknown = !frame->line->text && !(script_has_source && code->path[0] == '<');
    const bool may_assign = traits.assigns || is_unknown;
    /* A line that only tests or calls may still lie between two that share something. Schedules
     * from when more was traced have no choice there. */
    if (!python.is_free_threaded && !code->library && traits.may_call_unseen &&
        jostle_less_tracing_wanted())
        return true;
    if (!python.is_free_threaded)
        return (code->library ? traits.assigns_shared : may_assign) &&
               (traits.calls_type || python.version <= 310 || is_unknown);
    frame->steps = may_assign && !code->library;
    if (frame->steps)
        python_trace_instructions(object, true);
    return false;
}

/* Of a name that Python made up, as "Thread-1 (publish)" is, only the function says anything. */
static void tell_name(PyObject *thread)
{
    PyObject *object = thread ? python.PyObject_GetAttrString(thread, "_name") : NULL;
    const char *name = object ? python.PyUnicode_AsUTF8(object) : NULL;
    char function[LONGEST_THREAD_NAME + 1];
    if (!name)
        python.PyErr_Clear();
    else if (sscanf(name, "Thread-%*[0-9] (%15[^)]", function) == 1)
        jostle_name_thread(function);
    else
        jostle_name_thread(strstr(name, "ThreadPoolExecutor-") == name ? "pool worker" : name);
    python.Py_DecRef(object);
}

/* The threads that have ended, and that nobody has joined yet. One that finds no room is never
 * known to be joined. */
static const PyObject *unjoined[MOST_UNJOINED];
static uint64_t joined_count;

static bool replace_unjoined(const PyObject *old, const PyObject *new)
{
    for (size_t i = 0; i < MOST_UNJOINED; i++) {
        if (unjoined[i] == old) {
            unjoined[i] = new;
            return true;
        }
    }
    return false;
}

uint64_t python_joined_threads(void)
{
    return joined_count;
}

/* A thread's name lasts from its end, so that a join that times out joins nothing. */
static void follow_threads(PyObject *frame, const struct python_code *code)
{
    if (!code->library || strcmp(code->library, "threading.py") != 0)
        return;
    if (strcmp(code->name, "_bootstrap_inner") == 0) {
        PyObject *thread = python_self(frame, code->object);
        actions_name_thread((uintptr_t)thread);
        tell_name(thread);
        replace_unjoined(thread, NULL); /* an earlier one may have had its address */
        replace_unjoined(NULL, thread);
    } else if (strcmp(code->name, "join") == 0) {
        const PyObject *thread = python_self(frame, code->object);
        report_call(JOSTLE_JOIN, thread);
        actions_end_call(true);
        joined_count += thread && replace_unjoined(thread, NULL);
    }
}

/* An explanation also needs to know of the threads that never end, and the joins that do not. */
static void detail_threads(PyObject *frame, const struct python_code *code, enum python_event event)
{
    if (!jostle_script_wanted() || !code->library || strcmp(code->library, "threading.py") != 0)
        return;
    if (event == PYTHON_CALL && strcmp(code->name, "_bootstrap_inner") == 0) {
        PyObject *thread = python_self(frame, code->object);
        jostle_script_step(JOSTLE_SCRIPT_THREAD, python_current_frame(), (uintptr_t)thread, NULL);
        tell_name(thread);
    } else if (strcmp(code->name, "join") == 0) {
        jostle_script_step(event == PYTHON_CALL ? JOSTLE_SCRIPT_CALL : JOSTLE_SCRIPT_RETURN,
                           python_current_frame(), (uintptr_t)python_self(frame, code->object),
                           "Thread#join");
    }
}

bool python_follow_actions(PyObject *frame, const struct python_code *code, int line,
                           enum python_event event)
{
    own()->depth += event == PYTHON_CALL;
    if (event == PYTHON_CALL || frame_at(0)->object != frame) {
        start_frame(frame, code);
        frame_at(0)->instruction = event == PYTHON_CALL ? frame_at(0)->instruction : -1;
    }
    if (event == PYTHON_LINE)
        return follow_line(frame, code, line);
    frame_at(0)->has_raised |= event == PYTHON_EXCEPTION;
    if (event == PYTHON_CALL || event == PYTHON_RETURN)
        detail_threads(frame, code, event);
    if (event == PYTHON_CALL) {
        enter_line(code, line);
        check();
    } else if (event == PYTHON_RETURN) {
        actions_end_line(frame);
        follow_threads(frame, code);
        *frame_at(0) = (struct frame){0};
        own()->depth--;
        if (frame_at(0)->line)
            actions_resume(frame_at(0)->line);
    }
    return false;
}

void python_follow_instruction(const PyObject *frame)
{
    if (frame_at(0)->object == frame && frame_at(0)->steps) {
        actions_want_point();
        check();
    }
}

void python_follow_c_call(const PyObject *function, enum python_event event)
{
    const char *kind = python_type_name(python_type_of(function));
    const PyObject *owner = strncmp(kind, "builtin_", strlen("builtin_")) == 0
                                ? python_fields(function)[OWNER_IN_METHOD]
                                : NULL;
    if (owner && strcmp(python_type_name(python_type_of(owner)), "_queue.SimpleQueue") == 0) {
        static bool is_hidden;
        if (!is_hidden)
            actions_hide_part("PyInit__queue");
        is_hidden = true;
        const char *name = *(const char *const *)python_fields(function)[0];
        if (event != PYTHON_C_CALL)
            actions_end_call(true);
        else
            report_call(name[0] == 'p'   ? JOSTLE_PUT
                        : name[0] == 'g' ? JOSTLE_TAKE
                                         : JOSTLE_READ,
                        owner);
    }
    if (event == PYTHON_C_RETURN)
        check();
}
