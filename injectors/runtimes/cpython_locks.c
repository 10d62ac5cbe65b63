/* Python's locks. No trace event shows a `with` statement taking one, or whether a try succeeded,
 * so their methods are wrapped, in the table that each type's descriptors point into. */
#include "actions.h"
#include "cpython.h"

#include <string.h>

/* Every calling convention of a method fits in these. */
typedef PyObject *python_method(PyObject *self, void *first, void *second, void *third);

enum { DEFINITION_IN_DESCRIPTOR = 3 };

enum lock_use { TAKES, GIVES, ENTERS, LEAVES, TAKES_BACK, GIVES_WHOLLY };

#define LOCK_METHODS(X)                                 \
    X(acquire, "LockType", "acquire", TAKES)            \
    X(acquire_lock, "LockType", "acquire_lock", TAKES)  \
    X(enter, "LockType", "__enter__", TAKES)            \
    X(release, "LockType", "release", GIVES)            \
    X(release_lock, "LockType", "release_lock", GIVES)  \
    X(leave, "LockType", "__exit__", GIVES)             \
    X(acquire_again, "RLock", "acquire", ENTERS)        \
    X(enter_again, "RLock", "__enter__", ENTERS)        \
    X(release_once, "RLock", "release", LEAVES)         \
    X(leave_once, "RLock", "__exit__", LEAVES)          \
    X(restore, "RLock", "_acquire_restore", TAKES_BACK) \
    X(save, "RLock", "_release_save", GIVES_WHOLLY)

static void note_step(enum jostle_script_step kind, const PyObject *lock, const char *name)
{
    if (jostle_script_wanted() && jostle_run_has_begun())
        jostle_script_step(kind, python_current_frame(), (uintptr_t)lock, name);
}

static PyObject *call(python_method *original, enum lock_use use, PyObject *lock, void *first,
                      void *second, void *third)
{
    python_end_computing();
    const uintptr_t object = (uintptr_t)lock;
    const bool takes = use == TAKES || use == ENTERS || use == TAKES_BACK;
    const bool may_signal = use == TAKES || use == GIVES;
    const bool is_outermost = use == ENTERS   ? actions_count_entries(object, 1) == 0
                              : use == LEAVES ? actions_count_entries(object, -1) <= 1
                                              : true;
    if (!is_outermost || !python_report_lock(lock, takes, may_signal))
        return original(lock, first, second, third);
    note_step(JOSTLE_SCRIPT_CALL, lock, takes ? "Lock#acquire" : "Lock#release");
    PyObject *result = original(lock, first, second, third);
    python_end_computing();
    const bool failed = !result || result == python._Py_FalseStruct;
    note_step(JOSTLE_SCRIPT_RETURN, failed ? NULL : lock, takes ? "Lock#acquire" : "Lock#release");
    actions_end_call(!failed);
    if (!failed)
        python_count_lock(takes ? 1 : -1, may_signal);
    if (failed && use == ENTERS)
        actions_count_entries(object, -1);
    return result;
}

#define X(id, type, name, use)                                                         \
    static python_method *original_##id;                                               \
    static PyObject *wrap_##id(PyObject *lock, void *first, void *second, void *third) \
    {                                                                                  \
        return call(original_##id, use, lock, first, second, third);                   \
    }
LOCK_METHODS(X)
#undef X

static void wrap(PyObject *module, const char *type_name, const char *name, python_method *wrapper,
                 python_method **original)
{
    PyObject *type = python.PyObject_GetAttrString(module, type_name);
    PyObject *descriptor = type ? python.PyObject_GetAttrString(type, name) : NULL;
    if (descriptor && !*original &&
        strcmp(python_type_name(python_type_of(descriptor)), "method_descriptor") == 0) {
        struct {
            const char *name;
            python_method *function;
        } *definition = python_fields(descriptor)[DEFINITION_IN_DESCRIPTOR];
        *original = definition->function;
        definition->function = wrapper;
    }
    python.PyErr_Clear();
    python.Py_DecRef(descriptor);
    python.Py_DecRef(type);
}

void python_wrap_locks(void)
{
    PyObject *module = python.PyImport_ImportModule("_thread");
#define X(id, type, name, use) wrap(module, type, name, wrap_##id, &original_##id);
    LOCK_METHODS(X)
#undef X
    python.Py_DecRef(module);
}
