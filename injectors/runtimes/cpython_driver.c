/* Starts injectors/drivers/jostle_driver.py in a CPython that is loading a test suite. */
#include "cpython.h"
#include "test_driver.h"

#include <string.h>

enum { METHOD_TAKES_ONE = 0x8, FILE_INPUT = 257 };

/* PyMethodDef. */
struct method {
    const char *name;
    PyObject *(*function)(PyObject *self, PyObject *argument);
    int flags;
    const char *help;
};

#define DRIVER_FUNCTIONS(X)                                                   \
    X(PyObject *, PyCFunction_NewEx, struct method *, PyObject *, PyObject *) \
    X(PyObject *, PyImport_AddModule, const char *)                           \
    X(PyObject *, PyModule_GetDict, PyObject *)                               \
    X(PyObject *, PyEval_GetBuiltins, void)                                   \
    X(PyObject *, Py_CompileString, const char *, const char *, int)          \
    X(PyObject *, PyEval_EvalCode, PyObject *, PyObject *, PyObject *)        \
    X(PyObject *, PyUnicode_FromString, const char *)                         \
    X(void, PyErr_Print, void)

static struct {
#define X(result, name, ...) result (*name)(__VA_ARGS__);
    DRIVER_FUNCTIONS(X)
#undef X
} api;

static void (*start_tracing)(void);

static PyObject *ask(PyObject *self, PyObject *argument)
{
    (void)self;
    const char *question = python.PyUnicode_AsUTF8(argument);
    if (!question)
        return NULL;
    const char *answer = driver_answer(question);
    if (strcmp(question, "search") == 0 && interpreter_makes_choices())
        start_tracing();
    return api.PyUnicode_FromString(answer);
}

void python_start_driver(void (*trace)(void))
{
    static struct method method = {"ask", ask, METHOD_TAKES_ONE, NULL};
    start_tracing = trace;
#define X(result, name, ...)          \
    if (!INTERPRETER_BIND(api, name)) \
        return;
    DRIVER_FUNCTIONS(X)
#undef X
    PyObject *module = api.PyImport_AddModule("jostle_driver");
    PyObject *code = api.Py_CompileString(python_driver, "<jostle>/jostle_driver.py", FILE_INPUT);
    if (module && code) {
        PyObject *globals = api.PyModule_GetDict(module);
        python.PyObject_SetAttrString(module, "__builtins__", api.PyEval_GetBuiltins());
        python.PyObject_SetAttrString(module, "ask", api.PyCFunction_NewEx(&method, NULL, NULL));
        if (api.PyEval_EvalCode(code, globals, globals))
            return;
    }
    api.PyErr_Print();
}
