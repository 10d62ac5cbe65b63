#include "method.h"

#include "stack_map.h"

#include <string.h>

/* No insertion pushes more than this. */
enum { ADDED_STACK = 4, HANDLER_BYTES = 8, LONGEST_CODE = UINT16_MAX };

/* A table whose entries start with a pc, and may go on with a length. */
struct pc_table {
    const char *name;
    size_t rest; /* bytes after those */
    bool has_length;
};

/* Other attributes of code, such as type annotations, mean nothing to a running program. */
static const struct pc_table pc_tables[] = {{"LineNumberTable", 2, false},
                                            {"LocalVariableTable", 6, true},
                                            {"LocalVariableTypeTable", 6, true}};

bool method_read(struct method *method, struct reader content)
{
    method->max_stack = read_number(&content, 2);
    method->max_locals = read_number(&content, 2);
    method->length = read_number(&content, 4);
    method->code = read_part(&content, method->length).at;
    method->handlers = read_part(&content, (size_t)read_number(&content, 2) * HANDLER_BYTES);
    method->attribute_count = read_number(&content, 2);
    method->attributes = content;
    if (content.broken || method->length == 0 || method->length > LONGEST_CODE)
        return false;
    for (uint32_t pc = 0, size; pc < method->length; pc += size)
        if (!(size = bytecode_size(method->code, method->length, pc)))
            return false;
    method->insertions = class_scratch(method->length * sizeof(void *));
    return true;
}

struct insertion *method_insertion(struct method *method, uint32_t pc)
{
    if (!method->insertions[pc])
        method->insertions[pc] = class_scratch(sizeof(struct insertion));
    return method->insertions[pc];
}

static struct reader stack_map_of(const struct method *method)
{
    return find_attribute(method->pool, method->attributes, method->attribute_count, STACK_MAP);
}

bool method_keeps_this(const struct method *method)
{
    for (uint32_t pc = 0; pc < method->length;
         pc += bytecode_size(method->code, method->length, pc)) {
        const uint8_t *at = method->code + pc;
        const uint8_t opcode = at[*at == WIDE];
        if ((opcode >= ISTORE_0 && opcode <= ASTORE_0 && (opcode - ISTORE_0) % 4 == 0) ||
            (opcode >= ISTORE && opcode <= ASTORE &&
             (*at == WIDE ? bytecode_index(at + 1) : at[1]) == 0))
            return false;
    }
    char letters[MOST_ARGUMENTS];
    return stack_map_keeps_this(stack_map_of(method),
                                1 + descriptor_arguments(method->type, letters));
}

static void lay_out(const struct method *method, struct layout *layout)
{
    *layout = (struct layout){.length = method->length,
                              .starts = class_scratch((method->length + 1) * sizeof(uint32_t)),
                              .edges = class_scratch((method->length + 1) * sizeof(uint32_t))};
    memset(layout->starts, 0xff, (method->length + 1) * sizeof(uint32_t));
    uint32_t at = (uint32_t)method->entry.size, edge = at;
    for (uint32_t pc = 0, size; pc < method->length; pc += size) {
        const struct insertion *insertion = method->insertions[pc];
        size = bytecode_size(method->code, method->length, pc);
        layout->starts[pc] = at;
        layout->edges[pc] = edge;
        at += insertion ? (uint32_t)insertion->before.size : 0;
        if (method->code[pc] == TABLESWITCH || method->code[pc] == LOOKUPSWITCH)
            at += bytecode_padding(at) - bytecode_padding(pc);
        edge = at += size;
        at += insertion ? (uint32_t)insertion->after.size : 0;
    }
    layout->starts[method->length] = layout->edges[method->length] = at;
}

static void write_switch(const struct method *method, struct layout *layout, uint32_t pc,
                         uint32_t size, struct writer *code)
{
    const uint32_t at = (uint32_t)code->size;
    const bool has_keys = method->code[pc] == LOOKUPSWITCH;
    struct reader table = {method->code + pc + 1 + bytecode_padding(pc), method->code + pc + size,
                           false};
    write_number(code, method->code[pc], 1);
    write_number(code, 0, bytecode_padding(at));
    /* The default; then a count and pairs of a key and an offset, or two bounds and offsets. */
    for (uint32_t word = 0; reader_left(&table) > 0; word++) {
        const uint32_t value = read_number(&table, 4);
        const bool is_offset = word == 0 || (word >= 3 && (!has_keys || word % 2 == 1));
        write_number(code, is_offset ? layout_start(layout, pc + value) - at : value, 4);
    }
}

static void write_branch(const struct method *method, struct layout *layout, uint32_t pc,
                         struct writer *code)
{
    const size_t size = bytecode_offset_size(method->code[pc]);
    const int64_t offset =
        (int64_t)layout_start(layout, (uint32_t)bytecode_target(method->code, pc)) -
        (int64_t)code->size;
    layout->broken |= size == 2 && offset != (int16_t)offset;
    write_number(code, method->code[pc], 1);
    write_number(code, (uint32_t)offset, size);
}

static struct writer write_code(const struct method *method, struct layout *layout)
{
    static const struct insertion nothing;
    struct writer code = {0};
    write_bytes(&code, method->entry.bytes, method->entry.size);
    for (uint32_t pc = 0, size; pc < method->length; pc += size) {
        const struct insertion *around = method->insertions[pc] ? method->insertions[pc] : &nothing;
        size = bytecode_size(method->code, method->length, pc);
        write_bytes(&code, around->before.bytes, around->before.size);
        if (method->code[pc] == TABLESWITCH || method->code[pc] == LOOKUPSWITCH)
            write_switch(method, layout, pc, size, &code);
        else if (bytecode_offset_size(method->code[pc]))
            write_branch(method, layout, pc, &code);
        else
            write_bytes(&code, method->code + pc, size);
        write_bytes(&code, around->after.bytes, around->after.size);
    }
    write_bytes(&code, method->unwinding.bytes, method->unwinding.size);
    return code;
}

static uint32_t edge_of(struct layout *layout, uint32_t pc)
{
    layout_start(layout, pc);
    return layout->broken ? 0 : layout->edges[pc];
}

/* Covers everything between the taking of the monitor and each return, but for the last steps, in
 * which it has been given up. */
static void add_unwinding_handlers(const struct method *method, const struct layout *layout,
                                   struct writer *table)
{
    const uint32_t handler = layout->starts[method->length];
    for (uint32_t pc = 0, start = method->guarded_entry, next; pc < method->length; pc = next) {
        next = pc + bytecode_size(method->code, method->length, pc);
        const bool returns = method->code[pc] >= IRETURN && method->code[pc] <= RETURN;
        if (!returns && next < method->length)
            continue;
        const uint32_t end = returns ? layout->starts[next] - 1 - method->unguarded_exit : handler;
        write_number(table, start << 16 | end, 4);
        write_number(table, handler << 16, 4);
        start = layout->starts[next];
    }
}

static void write_handlers(const struct method *method, struct layout *layout,
                           struct writer *content)
{
    struct writer table = {0};
    for (struct reader old = method->handlers; reader_left(&old) > 0;) {
        write_number(&table, edge_of(layout, read_number(&old, 2)), 2);
        write_number(&table, edge_of(layout, read_number(&old, 2)), 2);
        write_number(&table, layout_start(layout, read_number(&old, 2)), 2);
        copy_number(&table, &old, 2);
    }
    if (method->unwinding.size)
        add_unwinding_handlers(method, layout, &table);
    layout->broken |= table.size / HANDLER_BYTES > UINT16_MAX;
    write_number(content, (uint32_t)(table.size / HANDLER_BYTES), 2);
    write_bytes(content, table.bytes, table.size);
}

/* What began with the method still does. An entry for the middle of an instruction is legal in a
 * table of lines, and moves to the instruction's start. */
static uint32_t move_in_table(const struct layout *layout, uint32_t pc)
{
    pc = pc < layout->length ? pc : layout->length;
    while (layout->starts[pc] == UINT32_MAX)
        pc--;
    return pc ? layout->starts[pc] : 0;
}

static struct writer move_table(const struct pc_table *kind, struct reader old,
                                const struct layout *layout)
{
    struct writer table = {0};
    for (uint32_t left = copy_number(&table, &old, 2); left > 0; left--) {
        const uint32_t pc = read_number(&old, 2), start = move_in_table(layout, pc);
        write_number(&table, start, 2);
        if (kind->has_length)
            write_number(&table, move_in_table(layout, pc + read_number(&old, 2)) - start, 2);
        const struct reader rest = read_part(&old, kind->rest);
        write_bytes(&table, rest.at, reader_left(&rest));
    }
    return table;
}

static void write_attributes(const struct method *method, struct layout *layout,
                             uint32_t this_class, bool has_stack_maps, struct writer *content)
{
    struct writer written = {0};
    struct reader all = method->attributes;
    uint32_t count = 0, map_name = 0;
    for (uint32_t i = 0; i < method->attribute_count && !all.broken; i++) {
        const uint32_t name = read_number(&all, 2);
        const struct reader old = read_part(&all, read_number(&all, 4));
        if (strcmp(pool_text(method->pool, name), STACK_MAP) == 0)
            map_name = name;
        for (size_t k = 0; k < sizeof pc_tables / sizeof *pc_tables; k++) {
            if (strcmp(pool_text(method->pool, name), pc_tables[k].name) != 0)
                continue;
            const struct writer table = move_table(&pc_tables[k], old, layout);
            write_attribute(&written, name, &table);
            count++;
        }
    }
    if (has_stack_maps && (map_name || method->unwinding.size)) {
        const struct handler_frame handler = {
            method->access & ACCESS_STATIC ? 0 : this_class,
            method->unwinding.size ? pool_add_class(method->pool, "java/lang/Throwable") : 0};
        const struct writer map = stack_map_move(stack_map_of(method), layout, handler);
        write_attribute(&written, map_name ? map_name : pool_add_text(method->pool, STACK_MAP),
                        &map);
        count++;
    }
    layout->broken |= all.broken;
    write_number(content, count, 2);
    write_bytes(content, written.bytes, written.size);
}

bool method_write(const struct method *method, uint32_t this_class, bool has_stack_maps,
                  struct writer *content)
{
    struct layout layout;
    lay_out(method, &layout);
    const struct writer code = write_code(method, &layout);
    const uint32_t stack = method->max_stack + ADDED_STACK;
    const uint32_t locals = method->max_locals + method->added_locals;
    write_number(content, stack, 2);
    write_number(content, locals, 2);
    write_number(content, (uint32_t)code.size, 4);
    write_bytes(content, code.bytes, code.size);
    write_handlers(method, &layout, content);
    write_attributes(method, &layout, this_class, has_stack_maps, content);
    return !layout.broken && code.size <= LONGEST_CODE && stack <= UINT16_MAX &&
           locals <= UINT16_MAX;
}
