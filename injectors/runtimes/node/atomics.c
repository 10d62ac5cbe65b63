#include "atomics.h"

#include "../common/lasting.h"
#include "../common/thinning.h"
#include "memory.h"

#include <string.h>

enum {
    MOST_ARGUMENTS = 4,
    TYPE_FUNCTION = 7,
    /* Looks in a row that find a cell as it was, which make a spin. A loop may also read one cell a
     * few times on its way. */
    SPIN_LOOKS = 8,
    /* Cells share these, which at worst thins one sooner or hides a spin for a while. */
    WATCHED_CELLS = 64,
    /* A call takes this many times as long as the plain access that `unreported` counts. */
    CALL_COST = 16
};

static const struct operation {
    const char *name;
    enum jostle_action_kind kind;
} operations[] = {{"load", JOSTLE_READ},     {"store", JOSTLE_WRITE},
                  {"add", JOSTLE_ATOMIC},    {"sub", JOSTLE_ATOMIC},
                  {"and", JOSTLE_ATOMIC},    {"or", JOSTLE_ATOMIC},
                  {"xor", JOSTLE_ATOMIC},    {"exchange", JOSTLE_ATOMIC},
                  {"wait", JOSTLE_ACQUIRE},  {"compareExchange", JOSTLE_ATOMIC},
                  {"notify", JOSTLE_NOTIFY}, {"waitAsync", JOSTLE_READ}};

enum { OPERATION_COUNT = sizeof operations / sizeof *operations };

struct watch {
    const void *cell;
    uint64_t value; /* after the thread's latest call on it */
};

struct thinned {
    uint32_t hits;
    uint32_t gap;
    uint32_t passed;
};

struct atomics_state {
    void *originals[OPERATION_COUNT]; /* references */
    struct thinned thinned[OPERATION_COUNT];
    struct watch watches[WATCHED_CELLS];
    unsigned looks;
    bool is_calling; /* one of the originals */
};

struct cell {
    const void *address; /* NULL if the arguments name none */
    size_t size;
    size_t offset; /* in its buffer */
};

static const struct atomics_state *latest; /* of the thread that called last */

bool atomics_is_calling(void)
{
    return node_self()->atomics && node_self()->atomics->is_calling;
}

bool atomics_is_spinning(void)
{
    return node_self()->atomics && node_self()->atomics->looks >= SPIN_LOOKS;
}

static struct cell find_cell(napi_env env, const napi_value *arguments)
{
    static const uint8_t sizes[] = {1, 1, 1, 2, 2, 4, 4, 4, 8, 8, 8}; /* by napi_typedarray_type */
    int type = 0;
    size_t length = 0, start = 0;
    void *data = NULL;
    uint32_t index = 0;
    if (node_api.napi_get_typedarray_info(env, arguments[0], &type, &length, &data, NULL, &start) !=
            0 ||
        (size_t)type >= sizeof sizes ||
        node_api.napi_get_value_uint32(env, arguments[1], &index) != 0 || index >= length)
        return (struct cell){0};
    const size_t offset = (size_t)index * sizes[type];
    return (struct cell){(const char *)data + offset, sizes[type], start + offset};
}

/* Counts the calls in a row that have left their cells as the thread last saw them. */
static void watch_cell(struct atomics_state *state, struct cell cell)
{
    struct watch *watch = &state->watches[(uintptr_t)cell.address / cell.size % WATCHED_CELLS];
    struct watch now = {cell.address, 0};
    memcpy(&now.value, cell.address, cell.size);
    state->looks = watch->cell == now.cell && watch->value == now.value ? state->looks + 1 : 0;
    *watch = now;
}

void atomics_note_access(const void *address)
{
    const size_t size = sizeof(uint32_t);
    if (node_self()->atomics)
        watch_cell(node_self()->atomics,
                   (struct cell){(const char *)address - (uintptr_t)address % size, size, 0});
}

/* Returns whether the call has been reported. A computation may test a flag now and then, and so
 * look like a spin, but it loses nothing by giving way at ever longer gaps. */
static bool report(struct atomics_state *state, size_t number, struct cell cell,
                   struct jostle_action *action)
{
    struct thinned *thinned = &state->thinned[number];
    const bool has_switched = latest != state;
    latest = state;
    if (has_switched)
        for (size_t i = 0; i < OPERATION_COUNT; i++)
            state->thinned[i].gap = 0;
    const bool is_new_spin = state->looks == SPIN_LOOKS;
    if (action->kind <= JOSTLE_ATOMIC && thinned->passed < thinned->gap && !is_new_spin) {
        thinned->passed++;
        return false;
    }
    const struct cell_name name = memory_cell_name(cell.offset);
    action->object = (uintptr_t)cell.address;
    action->unreported = thinned->passed * CALL_COST;
    thinned->gap = thinning_gap(&thinned->hits, thinned->passed);
    thinned->passed = 0;
    const struct call_stack *stack = node_stack();
    if (stack && stack != call_stack_own(stack)) /* Node has a counter of its own in each worker */
        return false;
    action->name = name.text;
    node_start_searching();
    if (state->looks >= SPIN_LOOKS && action->kind <= JOSTLE_ATOMIC)
        node_act(&(struct jostle_action){.kind = JOSTLE_YIELD}, stack, number);
    node_act(action, stack, number);
    action->name = NULL;
    return true;
}

static napi_value call(napi_env env, void *info)
{
    struct node_thread *self = node_self();
    napi_value arguments[MOST_ARGUMENTS], receiver = NULL, original = NULL, result = NULL;
    size_t count = MOST_ARGUMENTS;
    void *data = NULL;
    node_api.napi_get_cb_info(env, info, &count, arguments, &receiver, &data);
    const size_t number = (size_t)((const struct operation *)data - operations);
    const struct cell cell = find_cell(env, arguments);
    struct jostle_action action = {.kind = operations[number].kind};
    const bool is_reported = cell.address && report(self->atomics, number, cell, &action);
    node_api.napi_get_reference_value(env, self->atomics->originals[number], &original);
    /* Others may run during a wait or a wakeup, so their reads are left to fault. */
    const bool may_wait = action.kind > JOSTLE_ATOMIC;
    jostle_expose_memory(cell.address, !may_wait);
    self->atomics->is_calling = cell.address != NULL;
    const bool has_thrown =
        node_api.napi_call_function(env, receiver, original,
                                    count < MOST_ARGUMENTS ? count : MOST_ARGUMENTS, arguments,
                                    &result) != 0;
    if (!has_thrown && cell.address)
        watch_cell(self->atomics, cell);
    self->atomics->is_calling = false;
    jostle_expose_memory(cell.address, false);
    if (is_reported && action.kind > JOSTLE_ATOMIC && jostle_acted(&action, !has_thrown))
        call_stack_note(self->doing, "JavaScript", JOSTLE_INJECTION);
    self->doing = NULL;
    call_stack_leave();
    return result;
}

static bool replace(napi_env env, napi_value atomics, size_t number)
{
    const char *name = operations[number].name;
    struct napi_property length = {.name = "length", .attributes = NAPI_CONFIGURABLE};
    struct napi_property method = {.name = name, .attributes = NAPI_WRITABLE | NAPI_CONFIGURABLE};
    napi_value original = NULL;
    int type = 0;
    if (node_api.napi_get_named_property(env, atomics, name, &original) != 0 ||
        node_api.napi_typeof(env, original, &type) != 0)
        return false;
    return type != TYPE_FUNCTION ||
           (node_api.napi_create_reference(env, original, 1,
                                           &node_self()->atomics->originals[number]) == 0 &&
            node_api.napi_get_named_property(env, original, length.name, &length.value) == 0 &&
            node_api.napi_create_function(env, name, strlen(name), call,
                                          (void *)&operations[number], &method.value) == 0 &&
            node_api.napi_define_properties(env, method.value, 1, &length) == 0 &&
            node_api.napi_define_properties(env, atomics, 1, &method) == 0);
}

bool atomics_replace(napi_env env)
{
    napi_value global = NULL, atomics = NULL;
    node_self()->atomics = lasting_zeros(sizeof(struct atomics_state));
    bool is_done = node_api.napi_get_global(env, &global) == 0 &&
                   node_api.napi_get_named_property(env, global, "Atomics", &atomics) == 0;
    for (size_t i = 0; i < OPERATION_COUNT && is_done; i++)
        is_done = replace(env, atomics, i);
    return is_done;
}

void atomics_release(napi_env env)
{
    for (size_t i = 0; i < OPERATION_COUNT; i++)
        if (node_self()->atomics->originals[i])
            node_api.napi_delete_reference(env, node_self()->atomics->originals[i]);
}
