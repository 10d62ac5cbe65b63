#include "cpython.h"

enum {
    GENERATIONS = 3,
    /* Much of a short run is the full collections at its exit, so this holds for any size of heap.
     */
    FULL_COLLECTION_PERCENT = 25
};

/* The gc module's functions. */
static PyObject *enable, *disable, *is_enabled, *collect, *get_threshold, *set_threshold;
static PyObject *call_tracing;
static bool hurried;
static long thresholds[GENERATIONS];

void collector_start(void)
{
    PyObject *module = python.PyImport_ImportModule("gc");
    call_tracing =
        python.PyObject_GetAttrString(python.PyImport_ImportModule("sys"), "call_tracing");
    enable = python.PyObject_GetAttrString(module, "enable");
    disable = python.PyObject_GetAttrString(module, "disable");
    is_enabled = python.PyObject_GetAttrString(module, "isenabled");
    collect = python.PyObject_GetAttrString(module, "collect");
    get_threshold = python.PyObject_GetAttrString(module, "get_threshold");
    set_threshold = python.PyObject_GetAttrString(module, "set_threshold");
}

static void discard(PyObject *result)
{
    if (!result)
        python.PyErr_Clear();
    python.Py_DecRef(result);
}

/* The calls here allocate, and must not be what starts a collection. False if it was off. */
static bool pause_collector(void)
{
    PyObject *enabled = python.PyObject_CallNoArgs(is_enabled);
    discard(enabled);
    discard(python.PyObject_CallNoArgs(disable));
    return enabled == python._Py_TrueStruct;
}

static void resume_collector(bool enabled)
{
    if (enabled)
        discard(python.PyObject_CallNoArgs(enable));
}

static void get_thresholds(long values[GENERATIONS])
{
    PyObject *tuple = python.PyObject_CallNoArgs(get_threshold);
    for (long i = 0; i < GENERATIONS; i++)
        values[i] = tuple ? python.PyLong_AsLong(python.PyTuple_GetItem(tuple, i)) : 0;
    discard(tuple);
}

static void set_thresholds(long young, long middle, long old)
{
    discard(python.PyObject_CallFunction(set_threshold, "lll", young, middle, old));
}

/* A collection starts once the young count is above its threshold, and takes in the middle
 * generation if that count is above its own. A young threshold of 0 means never. */
void collector_hurry(void)
{
    collector_relax();
    const bool enabled = pause_collector();
    get_thresholds(thresholds);
    hurried = enabled && thresholds[0] > 0;
    if (hurried)
        set_thresholds(1, -1, thresholds[2]);
    resume_collector(enabled);
}

/* Puts back only what the script has not changed meanwhile. */
void collector_relax(void)
{
    if (!hurried)
        return;
    hurried = false;
    const bool enabled = pause_collector();
    long now[GENERATIONS];
    get_thresholds(now);
    if (now[1] == -1)
        set_thresholds(now[0] == 1 ? thresholds[0] : now[0], thresholds[1], now[2]);
    resume_collector(enabled);
}

/* Turns tracing back on meanwhile, so that the lines of `__del__` are seen too. */
static void collect_traced(void)
{
    if (!python.PyThreadState_LeaveTracing) {
        discard(python.PyObject_CallFunction(call_tracing, "O()", collect));
        return;
    }
    python.PyThreadState_LeaveTracing(python.PyThreadState_Get());
    discard(python.PyObject_CallNoArgs(collect));
    python.PyThreadState_EnterTracing(python.PyThreadState_Get());
}

void collector_run(void)
{
    collector_relax();
    const bool enabled = pause_collector();
    get_thresholds(thresholds);
    resume_collector(enabled);
    if (!enabled || thresholds[0] <= 0)
        return;
    jostle_surcharge(FULL_COLLECTION_PERCENT);
    collect_traced();
}
