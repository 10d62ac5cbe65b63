/* The parts of CPython, 3.9 and later, that its adapter uses. Functions are found by name when the
 * target starts, so that the build needs no Python. */
#ifndef JOSTLE_CPYTHON_H
#define JOSTLE_CPYTHON_H

#include "interpreter.h"

typedef struct python_object PyObject;

enum python_event {
    PYTHON_CALL,
    PYTHON_EXCEPTION,
    PYTHON_LINE,
    PYTHON_RETURN,
    PYTHON_C_CALL,
    PYTHON_C_EXCEPTION,
    PYTHON_C_RETURN,
    PYTHON_OPCODE
};

typedef int python_tracer(PyObject *unused, PyObject *frame, int event, PyObject *argument);

#define PYTHON_FUNCTIONS(X)                                                         \
    X(int, Py_IsInitialized, void)                                                  \
    X(void, Py_DecRef, PyObject *)                                                  \
    X(void, PyErr_Clear, void)                                                      \
    X(int, PySys_AddAuditHook, int (*)(const char *, PyObject *, void *), void *)   \
    X(PyObject *, PySys_GetObject, const char *)                                    \
    X(int, PySys_SetObject, const char *, PyObject *)                               \
    X(PyObject *, PyMapping_GetItemString, PyObject *, const char *)                \
    X(PyObject *, PyImport_ImportModule, const char *)                              \
    X(void *, PyInterpreterState_Main, void)                                        \
    X(void *, PyInterpreterState_ThreadHead, void *)                                \
    X(void *, PyThreadState_Get, void)                                              \
    X(void *, PyThreadState_Next, void *)                                           \
    X(uint64_t, PyThreadState_GetID, void *)                                        \
    X(PyObject *, PyFrame_GetCode, PyObject *)                                      \
    X(int, PyFrame_GetLineNumber, PyObject *)                                       \
    X(PyObject *, PyObject_GetAttr, PyObject *, PyObject *)                         \
    X(PyObject *, PyObject_GetAttrString, PyObject *, const char *)                 \
    X(int, PyObject_SetAttrString, PyObject *, const char *, PyObject *)            \
    X(PyObject *, PyObject_CallNoArgs, PyObject *)                                  \
    X(PyObject *, PyObject_CallFunction, PyObject *, const char *, ...)             \
    X(PyObject *, PyObject_CallMethod, PyObject *, const char *, const char *, ...) \
    X(PyObject *, PyUnicode_InternFromString, const char *)                         \
    X(const char *, PyUnicode_AsUTF8, PyObject *)                                   \
    X(PyObject *, PyTuple_GetItem, PyObject *, long)                                \
    X(PyObject *, PyDict_GetItem, PyObject *, PyObject *)                           \
    X(PyObject *, PyCell_Get, PyObject *)                                           \
    X(unsigned long, PyType_GetFlags, const PyObject *)                             \
    X(PyObject *, PyEval_GetFrame, void)                                            \
    X(void *, PyEval_SaveThread, void)                                              \
    X(void, PyEval_RestoreThread, void *)                                           \
    X(void, PyEval_SetProfile, python_tracer *, PyObject *)                         \
    X(long, PyTuple_Size, PyObject *)                                               \
    X(long, PyLong_AsLong, PyObject *)

struct python {
#define X(result, name, ...) result (*name)(__VA_ARGS__);
    PYTHON_FUNCTIONS(X)
#undef X
    /* Each version has at least one of these. */
    int (*_PyEval_SetTrace)(void *thread, python_tracer *, PyObject *);
    void (*PyEval_SetTraceAllThreads)(python_tracer *, PyObject *);
    /* From 3.11, where sys.call_tracing does not do their work. */
    void (*PyThreadState_EnterTracing)(void *thread), (*PyThreadState_LeaveTracing)(void *thread);
    int (*_PyEval_SetProfile)(void *thread, python_tracer *, PyObject *);
    void (*PyEval_SetProfileAllThreads)(python_tracer *, PyObject *);
    int (*PyFrame_GetLasti)(PyObject *frame);                     /* from 3.11 */
    PyObject *(*PyFrame_GetVar)(PyObject *frame, PyObject *name); /* from 3.12 */
    PyObject *_Py_TrueStruct, *_Py_FalseStruct, *PyCell_Type;
    int version; /* such as 311 */
    bool is_free_threaded;
};

extern struct python python;

/* The words that follow an object's header, whose last is its type. */
static inline void *const *python_fields(const PyObject *object)
{
    return (void *const *)object + (python.is_free_threaded ? 4 : 2);
}

static inline const PyObject *python_type_of(const PyObject *object)
{
    return python_fields(object)[-1];
}

static inline const char *python_type_name(const PyObject *type)
{
    return python_fields(type)[1];
}

/* What is known of a code object, which owns the strings. */
struct python_code {
    PyObject *object;
    const char *path;
    const char *name;
    const char *library; /* see library_script */
    uint64_t file_key;   /* see interpreter_file_key */
    bool is_spared;      /* see driver_spares */
    bool is_machinery;   /* it keeps its own affairs in order, so it counts as part of the line that
                            called it */
    bool takes_locks;    /* for the application */
};

/* cpython_actions.c: fills in all that follows from `path`, which it keeps. */
void python_describe_file(struct python_code *code, const char *path);

void python_trace_instructions(PyObject *frame, bool on);

/* The script has done something other than compute; see computing.h. */
void python_end_computing(void);

/* See jostle_script_frame. */
uint32_t python_current_frame(void);

/* Where a frame is. The strings live as long as the frame does. */
struct python_position {
    const char *path;
    const char *name;
    int line;
    bool in_library;
};

/* cpython_driver.c. Once Python is initialised; `trace` is called when a test is to be searched. */
void python_start_driver(void (*trace)(void));

/* cpython_collector.c, for a thread that holds the interpreter's lock. */

void collector_start(void);

/* Has Python collect its young garbage at its next allocation, until collector_relax. */
void collector_hurry(void);
void collector_relax(void);

/* Collects all garbage now, unless the script has turned collection off. */
void collector_run(void);

/* cpython_stack.c keeps a copy of each thread's stack, which can be read at a failure without the
 * interpreter's lock. It allocates nothing and runs no Python code, so a traced run may use it and
 * still do exactly what an untraced one does. */

void python_follow(const PyObject *frame, const struct python_position *position,
                   enum python_event event, PyObject *argument);

/* After python_follow, when jostle_script_wanted. */
void python_note_step(const struct python_position *position, enum python_event event,
                      PyObject *argument);

/* This thread's events will no longer be seen. */
void python_forget_stack(void);

void python_note_traceback(enum jostle_note_kind kind);

/* The same from the copy of the stack; 0 without one. */
uint32_t python_copied_frame(void);

/* cpython_actions.c. All but the first are for a run that has actions. */

/* Once Python is initialised. */
void python_start_actions(void);

/* How many threads have ended and then been joined. */
uint64_t python_joined_threads(void);

/* For an event of the trace function. True for a line that may have a check which is no point. */
bool python_follow_actions(PyObject *frame, const struct python_code *code, int line,
                           enum python_event event);
void python_follow_instruction(const PyObject *frame);

/* For an event of the profile function. */
void python_follow_c_call(const PyObject *function, enum python_event event);

/* Before a lock is taken or given up; false if that is not reported. */
bool python_report_lock(const PyObject *lock, bool takes, bool may_signal);

/* After it has been: `change` is 1 or -1. */
void python_count_lock(int change, bool may_signal);

/* cpython_locks.c */

void python_wrap_locks(void);

/* cpython_variables.c */

void python_prepare_variables(void);

struct line_traits {
    bool assigns;
    bool assigns_shared;  /* to something other than a local variable */
    bool calls_type;      /* one written in C, such as int, which gives no event */
    bool may_call_unseen; /* that, or any other object that is not known to give one */
};

struct source_line;

/* Reports those that the frame's line mentions. */
struct line_traits python_follow_variables(PyObject *frame, PyObject *code,
                                           struct source_line *line);

/* Borrowed; NULL if the frame has no `self`. */
PyObject *python_self(PyObject *frame, PyObject *code);

#endif
