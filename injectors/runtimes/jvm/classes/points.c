#include "points.h"

#include "calls.h"
#include "origins.h"

#include <jostle.h>
#include <string.h>

enum hook { HOOK_AT, HOOK_REACHED, HOOK_DONE };

enum {
    LONGEST_NAME = 200,
    /* A loop that waits is a few calls and tests. */
    LONGEST_WAITING_LOOP = 96
};

/* The `member` of every array's elements. */
#define ELEMENT UINT64_C(0x9e3779b97f4a7c15)

struct walk {
    struct subject *subject;
    struct method *method;
    uint64_t method_hash;
    uint32_t pc;
    struct origins origins;
    /* A constructor may store to `this` before it calls its superclass's, but not pass it on. This
     * counts the objects that await such a call, with `this` as the first. */
    uint32_t unconstructed;
    const char *latest_string;
    bool has_points;
};

static const uint8_t *instruction_of(const struct walk *walk)
{
    return walk->method->code + walk->pc;
}

/* Such as "Cart.items", for the field `items` of shop/Order$Cart. */
static const char *short_name(const char *class, const char *field)
{
    for (const char *letter = class; *letter; letter++)
        if (*letter == '/' || (*letter == '$' && letter[1] > '9'))
            class = letter + 1;
    char *name = class_scratch(LONGEST_NAME);
    jostle_format(name, LONGEST_NAME, "%s.%s", class, field);
    return name;
}

/* Of the field that the value `depth` down the operand stack came from, or NULL. */
static const char *origin_name(const struct walk *walk, size_t depth)
{
    const struct member field = pool_member(walk->method->pool, origins_at(&walk->origins, depth));
    return field.name[0] && !strchr(field.name, '$') ? short_name(field.owner, field.name) : NULL;
}

/* An object's field may be reached through any subclass, so its owner does not count. */
static uint64_t field_hash(struct member field, bool is_static)
{
    return hash_text(is_static ? hash_text(0, field.owner) : 0, field.name);
}

static void write_hook_call(struct walk *walk, struct writer *code, enum hook hook, uint32_t number)
{
    static const char *const names[] = {"at", "reached", "done"};
    struct subject *subject = walk->subject;
    if (!subject->hook_class)
        subject->hook_class = pool_add_class(&subject->pool, HOOK_CLASS);
    if (!subject->hooks[hook])
        subject->hooks[hook] =
            pool_add_member(&subject->pool, false, subject->hook_class, names[hook],
                            hook == HOOK_DONE ? HOOK_DONE_TYPE : HOOK_TYPE);
    write_number(code, number <= INT16_MAX ? SIPUSH : LDC_W, 1);
    write_number(code, number <= INT16_MAX ? number : pool_add_integer(&subject->pool, number), 2);
    write_number(code, INVOKESTATIC << 16 | (subject->hooks[hook] & UINT16_MAX), 3);
}

/* The object and the index are on the operand stack. Returns the site's number. */
static uint32_t write_site(struct walk *walk, struct writer *code, struct java_site site)
{
    uint32_t number = 0;
    site.place = (walk->method_hash + walk->pc) * ELEMENT + site.kind;
    walk->subject->has_too_many_sites |= !java_site_add(&site, &number);
    walk->has_points = true;
    write_hook_call(walk, code, java_site_counts_down(site.kind) ? HOOK_AT : HOOK_REACHED, number);
    return number;
}

static void write_done(struct walk *walk, struct writer *code, uint32_t number, bool has_result)
{
    write_number(code, has_result ? DUP : ICONST_1, 1);
    write_hook_call(walk, code, HOOK_DONE, number);
}

/* Puts a site before the instruction, whose object lies under `count` values of the types in
 * `letters`. They wait in new locals meanwhile. `fetch` is up to two opcodes that leave the object
 * and the index; with 0, those are the first two of the values. */
static uint32_t insert_site(struct walk *walk, struct java_site site, const char *letters,
                            size_t count, uint32_t fetch)
{
    struct method *method = walk->method;
    struct writer *code = &method_insertion(method, walk->pc)->before;
    uint32_t slot = method->max_locals;
    for (size_t i = 0; i < count; i++)
        slot += type_slots(letters[i]);
    if (slot - method->max_locals > method->added_locals)
        method->added_locals = slot - method->max_locals;
    for (size_t i = count; i-- > 0;)
        bytecode_write_local(code, ISTORE, letters[i], slot -= type_slots(letters[i]));
    if (fetch) {
        write_number(code, fetch, fetch > UINT8_MAX ? 2 : 1);
    } else {
        bytecode_write_local(code, ILOAD, 'L', slot);
        if (site.member == ELEMENT)
            bytecode_write_local(code, ILOAD, 'I', slot + 1);
        else
            write_number(code, ICONST_0, 1);
    }
    const uint32_t number = write_site(walk, code, site);
    for (size_t i = 0; i < count; slot += type_slots(letters[i++]))
        bytecode_write_local(code, ILOAD, letters[i], slot);
    return number;
}

enum { FETCH_NOTHING = ACONST_NULL << 8 | ICONST_0, FETCH_TOP = DUP << 8 | ICONST_0 };

static bool is_own_final(struct subject *subject, struct member field)
{
    struct reader all = subject->fields;
    if (strcmp(field.owner, subject->name) != 0)
        return false;
    for (uint32_t left = read_number(&all, 2); left > 0; left--) {
        const uint32_t access = read_number(&all, 2);
        if (strcmp(pool_text(&subject->pool, read_number(&all, 2)), field.name) == 0)
            return access & ACCESS_FINAL;
        read_number(&all, 2);
        skip_attributes(&all);
    }
    return false;
}

static enum java_site_kind access_kind(const struct walk *walk, bool writes)
{
    return (walk->subject->rewriting == REWRITE_ALL ? SITE_READ : SITE_INNER_READ) + writes;
}

static void insert_at_field(struct walk *walk)
{
    const uint8_t opcode = *instruction_of(walk);
    const bool is_static = opcode <= PUTSTATIC, writes = opcode == PUTSTATIC || opcode == PUTFIELD;
    const struct member field =
        pool_member(walk->method->pool, bytecode_index(instruction_of(walk)));
    const bool is_constant = is_static && (starts_with_any(field.owner, "java/ ") ||
                                           starts_with_any(field.name, "$SwitchMap $jacoco "));
    if (is_constant || (opcode == PUTFIELD && walk->unconstructed) ||
        is_own_final(walk->subject, field))
        return;
    const struct java_site site = {.kind = access_kind(walk, writes),
                                   .member = field_hash(field, is_static),
                                   .name = short_name(field.owner, field.name),
                                   .is_static = is_static};
    insert_site(walk, site, field.type, opcode == PUTFIELD, is_static ? FETCH_NOTHING : FETCH_TOP);
}

static void insert_at_element(struct walk *walk, bool writes)
{
    static const char types[] = "IJFDLBCS";
    const struct java_site site = {.kind = access_kind(walk, writes),
                                   .member = ELEMENT,
                                   .name = origin_name(walk, 1 + writes)};
    insert_site(walk, site, writes ? &types[*instruction_of(walk) - IASTORE] : "", writes, DUP2);
}

static struct call_meaning meaning_in_jdk(struct member called, const struct walk *walk)
{
    if (is_any_of(called.owner, "jdk/internal/misc/Unsafe ") && is_any_of(called.name, "park "))
        return (struct call_meaning){SITE_INNER_PARK, CALL_ON_NOTHING};
    const bool reports = is_any_of(walk->method->name, "uncaughtException ") &&
                         is_any_of(called.name, "printStackTrace ");
    return (struct call_meaning){reports ? SITE_UNCAUGHT : SITE_NOTHING, CALL_ON_RECEIVER};
}

static void insert_at_call(struct walk *walk)
{
    const uint8_t *instruction = instruction_of(walk);
    const struct member called = pool_member(walk->method->pool, bytecode_index(instruction));
    const struct call_meaning meaning = walk->subject->rewriting == REWRITE_ALL
                                            ? call_meaning(called, *instruction == INVOKESTATIC)
                                            : meaning_in_jdk(called, walk);
    if (meaning.kind == SITE_NOTHING)
        return;
    char letters[MOST_ARGUMENTS];
    const size_t count = descriptor_arguments(called.type, letters);
    struct java_site site = {.kind = meaning.kind};
    uint32_t number;
    if (meaning.object == CALL_ON_RECEIVER) {
        site.name = origin_name(walk, count);
        number = insert_site(walk, site, letters, count, FETCH_TOP);
    } else if (meaning.object == CALL_ON_ARGUMENT && count && strchr("L[", letters[0])) {
        const struct member handle =
            pool_member(walk->method->pool, origins_at(&walk->origins, count));
        const bool is_element = letters[0] == '[' && count > 1 && letters[1] == 'I';
        site.handle = *instruction != INVOKESTATIC ? field_hash(handle, true) : 0;
        site.member = is_element ? ELEMENT : 0;
        site.name = origin_name(walk, count - 1);
        number = insert_site(walk, site, letters, count, 0);
    } else {
        number = insert_site(walk, site, "", 0, FETCH_NOTHING);
    }
    if (site.kind >= SITE_FIRST_BLOCKING)
        write_done(walk, &method_insertion(walk->method, walk->pc)->after, number,
                   site.kind == SITE_LOCK && descriptor_result(called.type) == 'Z');
}

/* The JVM makes the code that such a reference runs, and that is never rewritten. */
static void insert_at_method_reference(struct walk *walk)
{
    struct pool *pool = walk->method->pool;
    const uint32_t index = bytecode_index(instruction_of(walk));
    char letters[MOST_ARGUMENTS];
    if (descriptor_arguments(pool_member(pool, index).type, letters) != 1 || letters[0] != 'L')
        return;
    const struct member target = pool_lambda_target(pool, walk->subject->bootstraps, index);
    if (starts_with_any(target.owner, "java/ ") &&
        call_meaning(target, false).kind == SITE_CALL_WRITE)
        insert_site(walk, (struct java_site){.kind = SITE_REFERENCE}, "", 0, FETCH_TOP);
}

/* The object is on the operand stack. */
static uint32_t write_monitor_site(struct walk *walk, struct writer *code, enum java_site_kind kind,
                                   const char *name)
{
    write_number(code, kind == SITE_MONITOR_ENTER ? FETCH_TOP : ICONST_0,
                 kind == SITE_MONITOR_ENTER ? 2 : 1);
    return write_site(walk, code, (struct java_site){.kind = kind, .name = name});
}

/* Its hook comes after an exit, since javac's handler for that covers itself, and would loop for
 * ever if the hook overflowed the stack. */
static void insert_at_monitor(struct walk *walk)
{
    struct insertion *around = method_insertion(walk->method, walk->pc);
    if (*instruction_of(walk) == MONITORENTER) {
        const uint32_t number =
            write_monitor_site(walk, &around->before, SITE_MONITOR_ENTER, origin_name(walk, 0));
        write_done(walk, &around->after, number, false);
    } else {
        write_number(&around->before, DUP, 1);
        write_monitor_site(walk, &around->after, SITE_MONITOR_EXIT, NULL);
    }
}

static void write_own_object(const struct walk *walk, struct writer *code)
{
    if (walk->method->access & ACCESS_STATIC)
        write_number(code, LDC_W << 16 | walk->subject->index, 3);
    else
        write_number(code, ALOAD_0, 1);
}

static void enter_own_monitor(struct walk *walk)
{
    struct method *method = walk->method;
    write_own_object(walk, &method->entry);
    const uint32_t number = write_monitor_site(walk, &method->entry, SITE_MONITOR_ENTER, NULL);
    write_number(&method->entry, MONITORENTER, 1);
    method->guarded_entry = (uint32_t)method->entry.size;
    write_done(walk, &method->entry, number, false);
}

/* Returns how many bytes it has written after the exit. */
static uint32_t exit_own_monitor(struct walk *walk, struct writer *code)
{
    write_own_object(walk, code);
    write_number(code, DUP << 8 | MONITOREXIT, 2);
    const size_t exited = code->size;
    write_monitor_site(walk, code, SITE_MONITOR_EXIT, NULL);
    return (uint32_t)(code->size - exited);
}

/* Whether an instruction can be part of a loop that waits: it keeps no count and stores nothing. A
 * load into a local is allowed, as in `while ((item = queue.poll()) == null)`. */
static bool only_looks(const struct walk *walk, const uint8_t *instruction)
{
    const uint8_t opcode = *instruction;
    if (opcode < INVOKEVIRTUAL || opcode > INVOKEDYNAMIC)
        return opcode != IINC && opcode != WIDE && opcode != PUTSTATIC && opcode != PUTFIELD &&
               opcode != NEW && (opcode < IASTORE || opcode > SASTORE) &&
               (opcode < IADD || opcode > DREM);
    const struct member called = pool_member(walk->method->pool, bytecode_index(instruction));
    return descriptor_result(called.type) != 'V' && !starts_with_any(called.name, "next read ");
}

static bool ends_waiting_loop(const struct walk *walk)
{
    const struct method *method = walk->method;
    const int64_t start = bytecode_target(method->code, walk->pc);
    if (start < 0 || start > walk->pc || walk->pc - start > LONGEST_WAITING_LOOP)
        return false;
    for (uint32_t pc = (uint32_t)start, size; pc < walk->pc; pc += size)
        if (!(size = bytecode_size(method->code, method->length, pc)) ||
            !only_looks(walk, method->code + pc))
            return false;
    return true;
}

/* `findVarHandle(Node.class, "next", ...)` is followed by a store to a static field. */
static void follow_handles(struct walk *walk)
{
    const uint8_t *instruction = instruction_of(walk);
    struct pool *pool = walk->method->pool;
    if (*instruction == LDC || *instruction == LDC_W) {
        const char *text =
            pool_string(pool, *instruction == LDC ? instruction[1] : bytecode_index(instruction));
        walk->latest_string = *text ? text : walk->latest_string;
    } else if (*instruction == PUTSTATIC && walk->latest_string) {
        const struct member field = pool_member(pool, bytecode_index(instruction));
        if (strstr(field.type, "/VarHandle;") || strstr(field.type, "FieldUpdater;"))
            java_site_add_handle(field_hash(field, true), hash_text(0, walk->latest_string));
        walk->latest_string = NULL;
    }
}

static void follow(struct walk *walk)
{
    const uint8_t *instruction = instruction_of(walk);
    struct pool *pool = walk->method->pool;
    if (walk->unconstructed && *instruction == NEW)
        walk->unconstructed++;
    else if (walk->unconstructed && *instruction == INVOKESPECIAL)
        walk->unconstructed -= pool_member(pool, bytecode_index(instruction)).name[0] == '<';
    follow_handles(walk);
    origins_follow(&walk->origins, pool, instruction);
}

static bool is_foreign(const struct walk *walk, uint32_t field)
{
    const char *owner = pool_member(walk->method->pool, field).owner;
    return owner[0] && strcmp(owner, walk->subject->name) != 0;
}

static void insert_at_instruction(struct walk *walk, struct points_wanted wanted)
{
    const uint8_t opcode = *instruction_of(walk);
    const bool wants_all = walk->subject->rewriting == REWRITE_ALL;
    const bool stores_element = opcode >= IASTORE && opcode <= SASTORE;
    if (opcode >= GETSTATIC && opcode <= PUTFIELD && wanted.accesses) {
        if (!wanted.only_foreign || is_foreign(walk, bytecode_index(instruction_of(walk))))
            insert_at_field(walk);
    } else if ((stores_element || (opcode >= IALOAD && opcode <= SALOAD)) && wanted.accesses) {
        if (!wanted.only_foreign ||
            is_foreign(walk, origins_at(&walk->origins, 1 + (size_t)stores_element)))
            insert_at_element(walk, stores_element);
    } else if (opcode >= INVOKEVIRTUAL && opcode <= INVOKEINTERFACE) {
        insert_at_call(walk);
    } else if (opcode == INVOKEDYNAMIC && wants_all) {
        insert_at_method_reference(walk);
    } else if ((opcode == MONITORENTER || opcode == MONITOREXIT) && wants_all) {
        insert_at_monitor(walk);
    } else if (opcode >= IRETURN && opcode <= RETURN && wanted.own_monitor) {
        walk->method->unguarded_exit =
            exit_own_monitor(walk, &method_insertion(walk->method, walk->pc)->before);
    } else if (bytecode_offset_size(opcode) && wants_all && ends_waiting_loop(walk)) {
        insert_site(walk, (struct java_site){.kind = SITE_LOOP}, "", 0, FETCH_NOTHING);
    }
}

bool points_insert(struct subject *subject, struct method *method, struct points_wanted wanted)
{
    struct walk walk = {.subject = subject,
                        .method = method,
                        .method_hash = hash_text(
                            hash_text(hash_text(0, subject->name), method->name), method->type),
                        .unconstructed = strcmp(method->name, "<init>") == 0};
    if (wanted.own_monitor)
        enter_own_monitor(&walk);
    if (wanted.test_start)
        insert_site(&walk, (struct java_site){.kind = SITE_TEST}, "", 0, FETCH_NOTHING);
    for (; walk.pc < method->length;
         walk.pc += bytecode_size(method->code, method->length, walk.pc)) {
        insert_at_instruction(&walk, wanted);
        follow(&walk);
    }
    if (wanted.own_monitor) {
        exit_own_monitor(&walk, &method->unwinding);
        write_number(&method->unwinding, ATHROW, 1);
    }
    return walk.has_points;
}
