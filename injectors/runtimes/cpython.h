/* The parts of CPython, 3.9 and later, that its adapter uses. Functions are found by name when the
 * target starts, so that the build needs no Python. */
#ifndef JOSTLE_CPYTHON_H
#define JOSTLE_CPYTHON_H

#include "interpreter.h"

/* How every object begins, and how a type goes on. */
struct python_object {
    long references;
    const struct python_type *type;
};

struct python_type {
    struct python_object object;
    long size;
    const char *name;
};

typedef struct python_object PyObject;

enum python_event { PYTHON_CALL, PYTHON_EXCEPTION, PYTHON_LINE, PYTHON_RETURN, PYTHON_OPCODE = 7 };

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
    PyObject *_Py_TrueStruct, *_Py_FalseStruct;
};

extern struct python python;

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

#endif
