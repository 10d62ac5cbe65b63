/* CPython collects garbage only when it allocates, and switches threads only where its evaluation
 * loop looks for requests. So a choice made at a line of the script asks for one or the other, and
 * CPython itself picks the instruction. */
#include "cpython.h"

#include "actions.h"
#include "computing.h"
#include "test_driver.h"

#include <jostle_tests.h>
#include <string.h>
#include <sys/syscall.h>

enum {
    CODE_IS_FUNCTION = 0x1,
    /* A switch may be asked for up to this many instructions into a line. */
    LINE_INSTRUCTIONS = 10
};

struct python python;

static const struct jostle_symbol *initialize, *runtime_state;
static bool installing;
static __thread bool thread_id_is_stale;
static bool application_runs; /* it is past its imports, which need no searching */
static int imports;           /* in progress before that */
static bool had_threads;      /* what it does from then on can conflict with one that has ended */
static uint64_t newest_thread;
static PyObject *file_attribute, *name_attribute, *flags_attribute;

static struct python_code latest; /* that ran */

/* Calls of C are seen by a profile function, unless the script has set its own. */
static __thread bool is_profiled;
static bool script_profiles, script_traces;

/* How often tracing has been taken up again, and how often that was when this thread last looked.
 */
static unsigned resumptions;
static __thread unsigned known_resumptions;

/* A switch that is still some instructions away. */
static __thread struct {
    PyObject *frame;
    unsigned instructions;
    bool goes_last;
} pending;

/* Its switch is one after which the others run for as long as they can, and not only until the next
 * switch. Otherwise a race with a thread that has yet to be started would need many switches. */
static __thread bool goes_last;

static python_tracer on_trace;

/* The code object owns the string. */
static const char *text_attribute(PyObject *code, PyObject *attribute)
{
    PyObject *string = python.PyObject_GetAttr(code, attribute);
    const char *text = string ? python.PyUnicode_AsUTF8(string) : NULL;
    if (!text)
        python.PyErr_Clear();
    python.Py_DecRef(string);
    return text ? text : "?";
}

static struct python_position locate(PyObject *frame)
{
    PyObject *code = python.PyFrame_GetCode(frame), *previous = latest.object;
    if (code != previous) {
        const char *path = text_attribute(code, file_attribute);
        if (!previous || path != latest.path)
            python_describe_file(&latest, path);
        latest.name = text_attribute(code, name_attribute);
        latest.object = code;
    }
    const struct python_position position = {
        latest.path, latest.name, python.PyFrame_GetLineNumber(frame), latest.library != NULL};
    python.Py_DecRef(previous);
    return position;
}

static bool is_function(PyObject *code)
{
    PyObject *flags = python.PyObject_GetAttr(code, flags_attribute);
    const bool function = flags && (python.PyLong_AsLong(flags) & CODE_IS_FUNCTION);
    python.Py_DecRef(flags);
    return function;
}

/* Whether this is a call of one of the application's functions that is no part of an import. */
static bool enters_application(const struct python_position *position, enum python_event event)
{
    if (event != PYTHON_CALL && event != PYTHON_RETURN)
        return false;
    if (position->in_library && strcmp(position->name, "_find_and_load") == 0)
        imports += event == PYTHON_CALL ? 1 : -1;
    return imports == 0 && !position->in_library && is_function(latest.object);
}

/* A thread's state is made by its parent, so it is traced from its first line. Returns whether
 * there is more than one. */
static bool trace_new_threads(void)
{
    void *newest = python.PyInterpreterState_ThreadHead(python.PyInterpreterState_Main());
    const uint64_t known = newest_thread;
    if (python.PyThreadState_GetID(newest) > known) {
        newest_thread = python.PyThreadState_GetID(newest);
        installing = true;
        if (!python._PyEval_SetTrace)
            python.PyEval_SetTraceAllThreads(on_trace, NULL);
        for (void *thread = newest;
             python._PyEval_SetTrace && thread && python.PyThreadState_GetID(thread) > known;
             thread = python.PyThreadState_Next(thread))
            python._PyEval_SetTrace(thread, on_trace, NULL);
        installing = false;
    }
    const bool threaded = python.PyThreadState_Next(newest) != NULL;
    had_threads |= threaded;
    return threaded;
}

static int on_profile(PyObject *unused, PyObject *frame, int event, PyObject *function)
{
    (void)unused, (void)frame;
    /* A thread that has just been started must be traced before it can run. */
    if (event >= PYTHON_C_CALL && python.Py_IsInitialized() && (trace_new_threads() || had_threads))
        python_follow_c_call(function, (enum python_event)event);
    return 0;
}

static void set_profiling(bool on)
{
    if (on == is_profiled || script_profiles || !actions_are_on())
        return;
    is_profiled = on;
    installing = true;
    python.PyEval_SetProfile(on ? on_profile : NULL, NULL);
    installing = false;
}

static void stop_tracing(void)
{
    installing = true;
    if (python.PyEval_SetTraceAllThreads) {
        python.PyEval_SetTraceAllThreads(NULL, NULL);
        python.PyEval_SetProfileAllThreads(NULL, NULL);
    }
    for (void *thread = python.PyInterpreterState_ThreadHead(python.PyInterpreterState_Main());
         thread && !python.PyEval_SetTraceAllThreads; thread = python.PyThreadState_Next(thread)) {
        python._PyEval_SetTrace(thread, NULL, NULL);
        python._PyEval_SetProfile(thread, NULL, NULL);
    }
    installing = false;
    python_forget_stack();
}

void python_end_computing(void)
{
    computing_interrupt();
    if (!computing_is_unseen() || script_traces || !python.Py_IsInitialized())
        return;
    computing_end();
    resumptions++;
    newest_thread = 0;
    trace_new_threads();
}

/* Other threads may have run unseen too. */
static void catch_up(void)
{
    known_resumptions = resumptions;
    is_profiled = false;
    python_forget_stack();
}

uint32_t python_current_frame(void)
{
    if (known_resumptions == resumptions && python_copied_frame())
        return python_copied_frame();
    PyObject *frame = python.PyEval_GetFrame();
    if (!frame)
        return 0;
    const struct python_position position = locate(frame);
    return jostle_script_frame(0, position.path, position.line, position.name, position.in_library);
}

static void note_injection(const char *what)
{
    jostle_describe("%s", what);
    if (jostle_traced())
        python_note_traceback(JOSTLE_INJECTION);
}

/* A thread that waits for the interpreter's lock asks for it when its wait times out, provided
 * that the lock has not changed hands since that wait began: hence twice. */
static void request_switch(void)
{
    interpreter_let_others_run();
    for (int i = 0; i < 2; i++) {
        jostle_time_out(runtime_state->address, runtime_state->size);
        interpreter_let_others_run();
    }
    goes_last = pending.goes_last;
}

void python_trace_instructions(PyObject *frame, bool on)
{
    python.PyObject_SetAttrString(frame, "f_trace_opcodes",
                                  on ? python._Py_TrueStruct : python._Py_FalseStruct);
}

/* The frame is alive, as its return would have been an event. */
static void continue_switch(PyObject *frame, enum python_event event)
{
    if (event == PYTHON_OPCODE && frame == pending.frame && --pending.instructions > 0)
        return;
    python_trace_instructions(pending.frame, false);
    pending.frame = NULL;
    request_switch();
}

static void choose_switch(PyObject *frame, const struct python_position *position,
                          enum python_event event)
{
    const uint64_t site =
        interpreter_switch_site(position->path, position->in_library, position->line);
    /* From 3.12, an event at each instruction would mean rewriting code that other threads run. */
    const bool steps = event == PYTHON_LINE && !python.PyEval_SetTraceAllThreads;
    const uint32_t moments = steps ? LINE_INSTRUCTIONS : 1;
    uint32_t choice = interpreter_choose(ROLE_TIMESLICE, site, 1 + 2 * moments);
    if (!choice) {
        if (!actions_are_on())
            interpreter_count_line();
        return;
    }
    note_injection("comes to the end of its time slice");
    pending.goes_last = choice > moments;
    choice -= pending.goes_last ? moments : 0;
    if (choice == 1) {
        request_switch();
    } else {
        pending.frame = frame;
        pending.instructions = choice;
        python_trace_instructions(frame, true);
    }
}

static bool mentions(PyObject *code, const char *name)
{
    PyObject *names = python.PyObject_GetAttrString(code, "co_names");
    bool found = false;
    for (long i = 0; !found && i < python.PyTuple_Size(names); i++)
        found = strcmp(python.PyUnicode_AsUTF8(python.PyTuple_GetItem(names, i)), name) == 0;
    python.Py_DecRef(names);
    return found;
}

/* Each line of the application and of the modules that take its locks is a site. Any other library
 * file is one site, so that a large framework does not draw the search away. */
static void choose_collection(const struct python_code *code,
                              const struct python_position *position, enum python_event event)
{
    const char *library = code->library;
    if (library && library[0] == '<')
        return;
    const bool by_line = !library || code->takes_locks;
    const uint64_t site =
        interpreter_site_in(code->file_key, (uint64_t)(by_line ? position->line : 0) << 8 | event);
    if (!interpreter_choose(ROLE_FINALIZER, site, 2))
        return;
    note_injection("collects garbage and runs its finalizers");
    if (event == PYTHON_CALL) {
        collector_run();
    } else if (!mentions(code->object, "get_threshold")) {
        /* Up to 3.11, what Python makes to report a call would start the collection. */
        set_profiling(python.PyEval_SetTraceAllThreads);
        collector_hurry();
    }
}

/* Two imports would otherwise end the start-up that runs share: `threading` notes the main thread's
 * kernel id, and `selectors` opens and closes an epoll descriptor to see whether it can. */
static void share_imports(const struct python_position *position)
{
    const bool notes_id = position->in_library && strcmp(position->name, "_set_native_id") == 0;
    const bool probes = position->in_library && strcmp(position->name, "_can_use") == 0;
    jostle_share_call(notes_id ? SYS_gettid : probes ? SYS_epoll_create1 : JOSTLE_NO_CALL);
}

static void renew_thread_id(void)
{
    thread_id_is_stale = false;
    PyObject *module =
        python.PyMapping_GetItemString(python.PySys_GetObject("modules"), "threading");
    PyObject *thread = module ? python.PyObject_GetAttrString(module, "_main_thread") : NULL;
    python.Py_DecRef(thread ? python.PyObject_CallMethod(thread, "_set_native_id", NULL) : NULL);
    python.PyErr_Clear();
    python.Py_DecRef(thread);
    python.Py_DecRef(module);
}

/* Once every other thread has been joined, nothing that this one does can change places with what
 * they did. The application's own lines are still followed, for the story. */
static bool may_conflict(const struct python_code *code, bool threaded)
{
    return had_threads &&
           (threaded || !code->library || code->is_machinery ||
            python_joined_threads() + 1 != newest_thread || !jostle_less_tracing_wanted());
}

static int on_trace(PyObject *unused, PyObject *frame, int what, PyObject *argument)
{
    (void)unused;
    const enum python_event event = (enum python_event)what;
    if (!python.Py_IsInitialized())
        return 0;
    if (pending.frame)
        continue_switch(frame, event);
    if (event == PYTHON_OPCODE) {
        python_follow_instruction(frame);
        return 0;
    }
    collector_relax();
    if (known_resumptions != resumptions)
        catch_up();
    if (thread_id_is_stale && jostle_run_has_begun())
        renew_thread_id();
    const struct python_position position = locate(frame);
    if (!jostle_run_has_begun())
        share_imports(&position);
    if (jostle_traced())
        python_follow(frame, &position, event, argument);
    if (jostle_script_wanted())
        python_note_step(&position, event, argument);
    const bool threaded = trace_new_threads();
    application_runs = application_runs || threaded || enters_application(&position, event);
    if (event == PYTHON_LINE && actions_are_on() && (application_runs || imports == 0) &&
        !script_profiles && !pending.frame && computing_count(position.line) &&
        computing_begin(!threaded)) {
        stop_tracing();
        return 0;
    }
    /* Other threads may run in between, and so change `latest`. */
    const struct python_code code = latest;
    set_profiling(had_threads || python.PyEval_SetTraceAllThreads);
    const bool may_hide_check = !actions_are_on() ||
                                (may_conflict(&code, threaded) &&
                                 python_follow_actions(frame, &code, position.line, event)) ||
                                script_profiles;
    if (!application_runs || code.is_spared || event == PYTHON_EXCEPTION)
        return 0;
    if (event != PYTHON_RETURN)
        choose_collection(&code, &position, event);
    if (threaded && may_hide_check && !python.is_free_threaded)
        choose_switch(frame, &position, event);
    return 0;
}

static int on_audit(const char *event, PyObject *arguments, void *unused)
{
    (void)arguments, (void)unused;
    script_profiles |= !installing && strcmp(event, "sys.setprofile") == 0;
    /* Some events come from the likes of id(), in the midst of a computation. */
    if (!installing && !word_is_among((struct word){event, strcspn(event, ".")},
                                      " builtins object function code array "))
        python_end_computing();
    if (!installing && strcmp(event, "sys.settrace") == 0) {
        script_traces = true;
        pending.frame = NULL;
        python_forget_stack();
        collector_relax();
        interpreter_lose_hooks(
            "the script set its own trace function, as coverage tools and debuggers "
            "do, so its lines got no collections and no thread switches from then on; run it "
            "without that tool");
    }
    return 0;
}

static void start_tracing(void)
{
    trace_new_threads();
    python.PySys_AddAuditHook(on_audit, NULL);
}

/* PyStatus. */
struct status {
    int failed;
    const char *function, *message;
    int exit_code;
};

static struct status start_up(const void *configuration)
{
    const bool again = python.Py_IsInitialized();
    jostle_skip_start_up(true);
    jostle_share_call(SYS_gettid);
    const struct status status = ((__typeof__(&start_up))initialize->original)(configuration);
    if (!again && python.Py_IsInitialized()) {
        latest.object = NULL;
        newest_thread = 0;
        file_attribute = python.PyUnicode_InternFromString("co_filename");
        name_attribute = python.PyUnicode_InternFromString("co_name");
        flags_attribute = python.PyUnicode_InternFromString("co_flags");
        /* A cache file that one run wrote would make the next one differ. */
        python.PySys_SetObject("dont_write_bytecode", python._Py_TrueStruct);
        thread_id_is_stale = true;
        collector_start();
        python_start_actions();
        if (tests_are_loading())
            python_start_driver(start_tracing);
        else
            start_tracing();
    }
    jostle_share_call(JOSTLE_NO_CALL);
    jostle_skip_start_up(false);
    return status;
}

static void on_subinterpreter(struct jostle_event *event)
{
    (void)event;
    interpreter_doubt_threads(
        "the script has a subinterpreter, whose threads get no switches; test "
        "that code in the main interpreter, or try --mode free as well");
}

static bool attach(void)
{
    if (!jostle_exported("Py_Initialize"))
        return false;
    python.is_free_threaded = jostle_exported("_Py_MergeZeroLocalRefcount");
    const bool traces_one = INTERPRETER_BIND(python, _PyEval_SetTrace);
    const bool traces_all = INTERPRETER_BIND(python, PyEval_SetTraceAllThreads);
    if (INTERPRETER_BIND(python, PyThreadState_EnterTracing))
        (void)INTERPRETER_BIND(python, PyThreadState_LeaveTracing);
    (void)INTERPRETER_BIND(python, _PyEval_SetProfile);
    (void)INTERPRETER_BIND(python, PyEval_SetProfileAllThreads);
    (void)INTERPRETER_BIND(python, PyFrame_GetLasti);
    (void)INTERPRETER_BIND(python, PyFrame_GetVar);
    const unsigned long *version = jostle_exported("Py_Version");
    python.version = version                        ? 300 + (int)(*version >> 16 & 0xff)
                     : jostle_exported("Py_NewRef") ? 310
                                                    : 309;
    bool usable = (!python.is_free_threaded || jostle_actions_wanted()) &&
                  INTERPRETER_BIND(python, PyCell_Type) &&
                  INTERPRETER_BIND(python, _Py_TrueStruct) &&
                  INTERPRETER_BIND(python, _Py_FalseStruct) && (traces_one || traces_all);
#define X(result, name, ...) usable = usable && INTERPRETER_BIND(python, name);
    PYTHON_FUNCTIONS(X)
#undef X
    if (!usable) {
        interpreter_lose_hooks(
            python.is_free_threaded
                ? "free-threaded Python's lines are followed only under jostle's own scheduling; "
                  "leave out --mode free"
                : "this Python is not CPython 3.9 or later, so its "
                  "scripts got no collections and no thread switches; test with one that is");
        return false;
    }
    jostle_script_attach();
    initialize = jostle_replace("Py_InitializeFromConfig", start_up);
    static const char *const makers[] = {"Py_NewInterpreter", "_Py_NewInterpreter",
                                         "Py_NewInterpreterFromConfig"};
    for (size_t i = 0; i < sizeof makers / sizeof *makers; i++)
        if (jostle_exported(makers[i]))
            jostle_watch(makers[i], on_subinterpreter);
    runtime_state = jostle_find("_PyRuntime");
    return true;
}

static void note_backtraces(void)
{
    if (python.Py_IsInitialized()) {
        python_note_traceback(JOSTLE_BACKTRACE);
        suspended_note_all();
    }
}

/* A thread that gives up the interpreter's lock waits until another has taken it. Once woken from
 * that, it holds nothing and waits for nothing, so it is in nobody's way. */
static void on_woken(void)
{
    if (goes_last) {
        goes_last = false;
        interpreter_let_others_run();
    }
}

const struct interpreter cpython = {
    .attach = attach, .woken = on_woken, .note_backtraces = note_backtraces};
