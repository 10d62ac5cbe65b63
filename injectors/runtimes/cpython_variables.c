/* The variables that a line of Python mentions, looked up in its frame. Nothing here runs Python
 * code, makes an object that the collector counts, or keeps a value alive. */
#include "actions.h"
#include "cpython.h"

#include <string.h>

/* Before 3.12 the only public way to a frame's variables copies them all, and keeps the copies.
 * Those releases no longer change, so their layouts are given here, in words. */
enum { LOCALS_IN_3_9 = 45, LOCALS_IN_3_10 = 44 };
enum { INNER_FRAME_IN_3_11 = 3, LOCALS_IN_3_11 = 9, NAMES_IN_3_11 = 12 };

enum {
    FLAG_HEAP_TYPE = 1 << 9,
    FLAG_LIST = 1 << 25,
    FLAG_DICTIONARY = 1 << 29,
    LONGEST_VARIABLE = 100
};

#define FLAG_TYPE (1UL << 31)

/* The value is borrowed from the variable. */
struct variable {
    PyObject *value;  /* or NULL */
    uintptr_t holder; /* the cell or module that has it; 0 if only this frame can */
};

static PyObject *name_lists[3], *globals_attribute, *builtins_attribute;

void python_prepare_variables(void)
{
    name_lists[0] = python.PyUnicode_InternFromString("co_varnames");
    name_lists[1] = python.PyUnicode_InternFromString("co_cellvars");
    name_lists[2] = python.PyUnicode_InternFromString("co_freevars");
    globals_attribute = python.PyUnicode_InternFromString("f_globals");
    builtins_attribute = python.PyUnicode_InternFromString("f_builtins");
}

/* For a new reference to something that has another owner too. */
static PyObject *borrow(PyObject *object)
{
    if (!object)
        python.PyErr_Clear();
    python.Py_DecRef(object);
    return object;
}

/* Names are interned. -1 if it is not there. */
static long index_of(PyObject *names, const PyObject *name)
{
    long index = names ? python.PyTuple_Size(names) : 0;
    while (index-- > 0 && python.PyTuple_GetItem(names, index) != name)
        continue;
    return index;
}

static struct variable in_slot(PyObject *slot)
{
    return slot && python_type_of(slot) == python.PyCell_Type
               ? (struct variable){borrow(python.PyCell_Get(slot)), (uintptr_t)slot}
               : (struct variable){slot, 0};
}

static bool find_local(PyObject *frame, PyObject *code, PyObject *name, struct variable *found)
{
    if (python.version == 311) {
        const long index = index_of(((PyObject **)code)[NAMES_IN_3_11], name);
        if (index >= 0)
            *found = in_slot(((PyObject ***)frame)[INNER_FRAME_IN_3_11][LOCALS_IN_3_11 + index]);
        return index >= 0;
    }
    PyObject **slots =
        (PyObject **)frame + (python.version == 309 ? LOCALS_IN_3_9 : LOCALS_IN_3_10);
    bool is_local = false;
    for (size_t list = 0; list < sizeof name_lists / sizeof *name_lists; list++) {
        PyObject *names = borrow(python.PyObject_GetAttr(code, name_lists[list]));
        const long index = index_of(names, name);
        is_local |= index >= 0;
        /* Without its cell, a closure's variable is known only by its name. */
        if (index >= 0)
            *found = python.PyFrame_GetVar
                         ? (struct variable){borrow(python.PyFrame_GetVar(frame, name)), list > 0}
                         : in_slot(slots[index]);
        slots += names ? python.PyTuple_Size(names) : 0;
    }
    return is_local;
}

static struct variable find_variable(PyObject *frame, PyObject *code, PyObject *name)
{
    struct variable found = {0};
    if (find_local(frame, code, name, &found))
        return found;
    PyObject *globals = borrow(python.PyObject_GetAttr(frame, globals_attribute));
    return (struct variable){python.PyDict_GetItem(globals, name), (uintptr_t)globals};
}

static PyObject *symbol_of(struct mention *mention)
{
    char name[LONGEST_VARIABLE] = "";
    if (!mention->symbol && mention->root.length < sizeof name) {
        memcpy(name, mention->root.text, mention->root.length);
        mention->symbol = (uintptr_t)python.PyUnicode_InternFromString(name);
    }
    if (!mention->symbol)
        python.PyErr_Clear();
    return (PyObject *)mention->symbol;
}

PyObject *python_self(PyObject *frame, PyObject *code)
{
    static struct mention self = {.root = {"self", sizeof "self" - 1}};
    struct variable found = {0};
    find_local(frame, code, symbol_of(&self), &found);
    return found.value;
}

static unsigned long flags_of(const PyObject *object)
{
    return python.PyType_GetFlags(python_type_of(object));
}

static bool is_collection(const PyObject *object)
{
    const char *name = python_type_name(python_type_of(object));
    return flags_of(object) & (FLAG_LIST | FLAG_DICTIONARY) || strcmp(name, "set") == 0 ||
           strcmp(name, "collections.deque") == 0 || strcmp(name, "bytearray") == 0;
}

static void use(PyObject *frame, unsigned how, uintptr_t owner, uint64_t part, struct word name)
{
    if (how & USE_READ)
        actions_touch(how & USE_CHANGE, owner, part, name);
    if (how & (USE_ASSIGN | USE_STORE))
        actions_assign(frame, owner, part, name);
}

/* An attribute's value cannot be had without running code, so the attribute stands for it. */
static void follow_mention(PyObject *frame, const struct mention *mention, struct variable variable)
{
    const struct word root = mention->root, member = mention->member;
    const unsigned how =
        member.length ? USE_READ | (method_changes(member) ? USE_CHANGE : 0) : mention->use;
    /* What only this frame has is no other thread's, though another's may have had its address. */
    if (!variable.holder && variable.value && !python.is_free_threaded &&
        *(const uint32_t *)variable.value == 1)
        return;
    if (variable.holder && (variable.value || how & USE_ASSIGN))
        use(frame, how & (USE_READ | USE_ASSIGN), variable.holder, word_hash(root), root);
    if (variable.value && is_collection(variable.value))
        use(frame, how & USE_READ ? how : 0, (uintptr_t)variable.value, 0, root);
    else if (variable.value && member.length)
        use(frame, mention->use, (uintptr_t)variable.value, word_hash(member),
            (struct word){root.text, root.length + 1 + member.length});
}

/* NULL if it is not known, as a member is not. */
static PyObject *callee_of(PyObject *frame, const struct mention *mention, PyObject *value)
{
    if (mention->member.length)
        return NULL;
    return value ? value
                 : python.PyDict_GetItem(borrow(python.PyObject_GetAttr(frame, builtins_attribute)),
                                         (PyObject *)mention->symbol);
}

static void note_callee(struct line_traits *traits, PyObject *callee)
{
    traits->calls_type |= callee && flags_of(callee) & FLAG_TYPE &&
                          !(python.PyType_GetFlags(callee) & FLAG_HEAP_TYPE);
    const char *kind = callee ? python_type_name(python_type_of(callee)) : "";
    traits->may_call_unseen |=
        strcmp(kind, "function") != 0 && strcmp(kind, "builtin_function_or_method") != 0;
}

struct line_traits python_follow_variables(PyObject *frame, PyObject *code,
                                           struct source_line *line)
{
    struct line_traits traits = {0};
    for (size_t i = 0; i < line->mention_count; i++) {
        struct mention *mention = &line->mentions[i];
        if (!symbol_of(mention))
            continue;
        const struct variable variable = find_variable(frame, code, (PyObject *)mention->symbol);
        follow_mention(frame, mention, variable);
        if (mention->use & USE_CALL)
            note_callee(&traits, callee_of(frame, mention, variable.value));
        traits.assigns |= mention->use & (USE_ASSIGN | USE_STORE | USE_CHANGE);
        traits.assigns_shared |= mention->use & USE_STORE;
        traits.assigns_shared |=
            mention->use & USE_ASSIGN && (variable.holder || mention->member.length);
    }
    return traits;
}
