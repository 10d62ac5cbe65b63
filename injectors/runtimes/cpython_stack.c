#include "cpython.h"

#include <string.h>

enum { MAX_THREADS = 512, KEPT_FRAMES = 128, STEP_FRAMES = 24 };

/* The innermost frames of one thread, in a ring. */
struct stack {
    unsigned depth;       /* 0 for a free one */
    unsigned peak;        /* the depth before the latest run of returns */
    unsigned test_depth;  /* of the running test's own frame, or 0 */
    bool test_is_skipped; /* by its latest exception */
    struct python_position frames[KEPT_FRAMES];
    uint32_t numbers[KEPT_FRAMES]; /* from jostle_script_frame, or 0 until one is needed */
};

static struct stack stacks[MAX_THREADS];
static __thread struct stack *own;

static struct python_position *frame_at(unsigned depth)
{
    return &own->frames[depth % KEPT_FRAMES];
}

/* The frames from `inner` out to `outer`. */
static void describe(struct backtrace *backtrace, const char *title, unsigned inner, unsigned outer)
{
    backtrace_start(backtrace, title);
    for (unsigned depth = inner; depth >= outer && inner - depth < KEPT_FRAMES; depth--) {
        const struct python_position *frame = frame_at(depth);
        if (frame->path)
            backtrace_add(backtrace, frame->path, frame->line, frame->name);
    }
}

void python_note_traceback(enum jostle_note_kind kind)
{
    static struct backtrace backtrace;
    if (own) {
        describe(&backtrace, "Python traceback, innermost first", own->depth, 1);
        backtrace_note(&backtrace, kind);
    }
}

void python_forget_stack(void)
{
    if (own)
        own->depth = own->test_depth = 0;
    own = NULL;
}

static bool is_future(const PyObject *object)
{
    const char *name = object ? python_type_name(python_type_of(object)) : "";
    return strstr(name, "Future") || strstr(name, "Task");
}

static const struct python_position *caller(void)
{
    return own->depth > 1 && frame_at(own->depth - 1)->path ? frame_at(own->depth - 1) : NULL;
}

/* pytest and unittest both call an application's function whose name starts with "test". */
static void enter(const PyObject *frame, const struct python_position *position)
{
    own->depth++;
    suspended_remove(frame);
    if (!own->test_depth && strncmp(position->name, "test", 4) == 0 && !position->in_library &&
        caller() && caller()->in_library) {
        const char *slash = strrchr(position->path, '/');
        interpreter_test_starts(slash ? slash + 1 : position->path, "::", position->name);
        own->test_depth = own->depth;
    }
}

/* A task that awaits returns a future from each of its frames in turn, up to the event loop. */
static void leave(const PyObject *frame, const PyObject *result)
{
    const bool awaits = is_future(result);
    struct backtrace *task =
        awaits && caller() && strcmp(caller()->name, "_run") == 0 ? suspended_add(frame) : NULL;
    if (task)
        describe(task, "Waiting asyncio task", own->peak, own->depth);
    if (own->depth == own->test_depth) {
        own->test_depth = 0;
        if (!awaits)
            interpreter_test_ends(!result && !own->test_is_skipped);
    }
    /* In a deep recursion, this place in the ring has overwritten an outer frame. */
    if (own->depth > KEPT_FRAMES)
        frame_at(own->depth)->path = NULL;
    if (--own->depth == 0)
        own = NULL;
}

void python_follow(const PyObject *frame, const struct python_position *position,
                   enum python_event event, PyObject *argument)
{
    for (size_t i = 0; !own && event == PYTHON_CALL && i < MAX_THREADS; i++)
        own = stacks[i].depth ? NULL : &stacks[i];
    if (!own)
        return;
    if (event == PYTHON_CALL)
        enter(frame, position);
    *frame_at(own->depth) = *position;
    own->numbers[own->depth % KEPT_FRAMES] = 0;
    if (event == PYTHON_EXCEPTION && own->depth == own->test_depth) {
        const char *error = python_type_name(python.PyTuple_GetItem(argument, 0));
        own->test_is_skipped = strstr(error, "Skip") || strstr(error, "XFail");
    }
    if (event == PYTHON_RETURN)
        leave(frame, argument);
    else
        own->peak = own->depth;
}

/* The number of the frame at `depth`, with at most `reach` frames that have none yet. */
static uint32_t number_at(unsigned depth, unsigned reach)
{
    if (!own || depth == 0 || reach == 0 || !frame_at(depth)->path)
        return 0;
    const struct python_position *frame = frame_at(depth);
    uint32_t *number = &own->numbers[depth % KEPT_FRAMES];
    if (!*number)
        *number = jostle_script_frame(number_at(depth - 1, reach - 1), frame->path, frame->line,
                                      frame->name, frame->in_library);
    return *number;
}

uint32_t python_copied_frame(void)
{
    return own ? number_at(own->depth, STEP_FRAMES) : 0;
}

/* A run that is forked has no copy of the stacks, so there a line comes without its callers. */
void python_note_step(const struct python_position *position, enum python_event event,
                      PyObject *argument)
{
    if (event == PYTHON_CALL || !jostle_run_has_begun() || (event == PYTHON_RETURN && !own))
        return;
    const uint32_t frame = own ? python_copied_frame()
                               : jostle_script_frame(0, position->path, position->line,
                                                     position->name, position->in_library);
    if (event == PYTHON_EXCEPTION)
        jostle_script_step(JOSTLE_SCRIPT_RAISE, frame,
                           (uintptr_t)python.PyTuple_GetItem(argument, 1),
                           python_type_name(python.PyTuple_GetItem(argument, 0)));
    else
        jostle_script_step(event == PYTHON_LINE ? JOSTLE_SCRIPT_LINE : JOSTLE_SCRIPT_RETURN, frame,
                           0, NULL);
}
