/* Names of variables and of their members. */
#include "symbols_image.h"

#include <Zydis/Zydis.h>
#include <dwarf.h>
#include <inttypes.h>

enum { MAX_MEMBER_DEPTH = 16 };

static bool type_of(Dwarf_Die *die, Dwarf_Die *type)
{
    Dwarf_Attribute attribute;
    return dwarf_formref_die(dwarf_attr_integrate(die, DW_AT_type, &attribute), type);
}

/* The members of a library's type, such as a mutex's or an atomic's, mean nothing to the user. */
static bool is_internal(const char *member)
{
    return g_str_has_prefix(member, "__") || g_str_has_prefix(member, "_M_");
}

/* Rust marks no member so, and gives its library's types no file. These hold a single value. */
static bool is_rust_cell(Dwarf_Die *type)
{
    const char *name = dwarf_diename(type);
    return name && !dwarf_hasattr(type, DW_AT_decl_file) &&
           g_regex_match_simple("^(Mutex<|RwLock<|UnsafeCell<|Atomic[A-Z<]|Condvar$)", name, 0, 0);
}

static bool enter_member(GString *name, Dwarf_Die *type, uint64_t *offset)
{
    Dwarf_Die member;
    if (is_rust_cell(type) || dwarf_child(type, &member) != 0)
        return false;
    do {
        Dwarf_Attribute attribute;
        Dwarf_Word start;
        Dwarf_Word size;
        Dwarf_Die inner;
        if (dwarf_formudata(dwarf_attr(&member, DW_AT_data_member_location, &attribute), &start) !=
                0 ||
            !type_of(&member, &inner) || dwarf_aggregate_size(&inner, &size) != 0 ||
            *offset < start || *offset - start >= size)
            continue;
        const char *label = dwarf_diename(&member);
        if (label && is_internal(label))
            return false;
        if (label)
            g_string_append_printf(name, "%s%s", g_str_has_suffix(name->str, "->") ? "" : ".",
                                   label);
        *type = inner;
        *offset -= start;
        return true;
    } while (dwarf_siblingof(&member, &member) == 0);
    return false;
}

static bool enter_element(GString *name, Dwarf_Die *type, uint64_t *offset)
{
    Dwarf_Word size;
    if (!type_of(type, type) || dwarf_aggregate_size(type, &size) != 0 || size == 0)
        return false;
    g_string_append_printf(name, "[%" PRIu64 "]", *offset / size);
    *offset %= size;
    return true;
}

/* Appends the path, such as ".slots[2].state", to what lies `offset` bytes into `type`. */
static void append_path(GString *name, Dwarf_Die type, uint64_t offset, uint64_t size)
{
    for (int depth = 0; depth < MAX_MEMBER_DEPTH && dwarf_peel_type(&type, &type) == 0; depth++) {
        const int tag = dwarf_tag(&type);
        Dwarf_Word whole;
        if (depth > 0 && dwarf_aggregate_size(&type, &whole) == 0 && whole <= size)
            return;
        if (tag == DW_TAG_array_type ? !enter_element(name, &type, &offset)
            : tag == DW_TAG_structure_type || tag == DW_TAG_class_type
                ? !enter_member(name, &type, &offset)
                : true)
            return;
    }
}

char *describe_data(const char *path, uint64_t address, uint64_t size)
{
    struct image *image = image_open(path);
    const struct span *symbol = image ? image_symbol(image, address) : NULL;
    if (!symbol)
        return NULL;
    Dwarf_Die variable;
    Dwarf_Die type;
    const bool typed = image_variable(image, symbol->start, &variable) && type_of(&variable, &type);
    const char *declared = typed ? dwarf_diename(&variable) : NULL;
    g_autofree char *base = demangle(declared ? declared : symbol->name);
    GString *name = g_string_new(base);
    if (typed)
        append_path(name, type, address - symbol->start, size);
    else if (address != symbol->start)
        g_string_append_printf(name, "+%" PRIu64, address - symbol->start);
    return g_string_free(name, false);
}

/* A memory operand of the form offset(register). */
struct operand {
    unsigned base; /* the register's DWARF number */
    uint64_t offset;
    uint64_t size;
};

static bool decode_operand(const struct image *image, uint64_t address, struct operand *operand)
{
    static const uint8_t dwarf_numbers[] = {0, 2, 1, 3, 7, 6, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15};
    size_t size;
    const void *bytes = image_bytes(image, address, &size);
    ZydisDecoder decoder;
    ZydisDecodedInstruction instruction;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    if (!bytes ||
        !ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, bytes, size, &instruction, operands)))
        return false;
    for (const ZydisDecodedOperand *each = operands;
         each < operands + instruction.operand_count_visible; each++) {
        if (each->type != ZYDIS_OPERAND_TYPE_MEMORY || each->mem.index != ZYDIS_REGISTER_NONE ||
            each->mem.base < ZYDIS_REGISTER_RAX || each->mem.base > ZYDIS_REGISTER_R15 ||
            each->mem.disp.value < 0)
            continue;
        *operand = (struct operand){dwarf_numbers[each->mem.base - ZYDIS_REGISTER_RAX],
                                    (uint64_t)each->mem.disp.value, each->size / 8U};
        return true;
    }
    return false;
}

static bool is_in_register(Dwarf_Die *variable, uint64_t address, unsigned number)
{
    Dwarf_Attribute location;
    Dwarf_Op *steps;
    size_t count;
    return dwarf_getlocation_addr(dwarf_attr(variable, DW_AT_location, &location), address, &steps,
                                  &count, 1) == 1 &&
           count == 1 && steps->atom == DW_OP_reg0 + number;
}

static bool is_in_library(Dwarf_Die *die)
{
    const char *file = dwarf_decl_file(die);
    return file && is_system_source(file);
}

static char *name_through(Dwarf_Die *scope, Dwarf_Die *variable, const struct operand *operand)
{
    const char *pointer = dwarf_diename(variable);
    Dwarf_Die type;
    if (!pointer || is_internal(pointer) || is_in_library(scope) || is_in_library(variable) ||
        !type_of(variable, &type) || dwarf_peel_type(&type, &type) != 0 ||
        (dwarf_tag(&type) != DW_TAG_pointer_type && dwarf_tag(&type) != DW_TAG_reference_type) ||
        !type_of(&type, &type))
        return NULL;
    GString *name = g_string_new(pointer);
    g_string_append(name, "->");
    append_path(name, type, operand->offset, operand->size);
    const char *file = dwarf_decl_file(variable);
    if (file && g_str_has_suffix(file, ".rs") && !g_str_has_suffix(name->str, "->"))
        g_string_replace(name, "->", ".", 1);
    return g_string_free(name, g_str_has_suffix(name->str, "->"));
}

char *describe_operand(const char *path, uint64_t address)
{
    struct image *image = image_open(path);
    struct operand operand;
    if (!image || !decode_operand(image, address, &operand))
        return NULL;
    g_autoptr(GArray) scopes = image_scopes(image, address);
    for (guint i = scopes->len; i-- > 0;) {
        Dwarf_Die variable;
        for (int end = dwarf_child(&g_array_index(scopes, Dwarf_Die, i), &variable); !end;
             end = dwarf_siblingof(&variable, &variable)) {
            char *name =
                is_in_register(&variable, address, operand.base)
                    ? name_through(&g_array_index(scopes, Dwarf_Die, i), &variable, &operand)
                    : NULL;
            if (name)
                return name;
        }
    }
    return NULL;
}
