/* Functions, inlined calls and lines. */
#include "symbols_image.h"

#include <dwarf.h>
#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>

/* "queue<std::string, 4>::pop" becomes "queue<>::pop". Rust's "<T as Trait>::f" stays. */
static void drop_template_arguments(char *name)
{
    if (strstr(name, "operator<") || strstr(name, "operator>") || strstr(name, "operator->"))
        return;
    char *kept = name;
    int depth = 0;
    for (const char *next = name; *next; next++) {
        if (*next == '>' && depth > 0 && next[-1] != '-')
            depth--;
        if (depth == 0)
            *kept++ = *next;
        if (*next == '<' && (depth > 0 || (next > name && next[-1] != ':')))
            depth++;
    }
    *kept = '\0';
}

char *demangle(const char *name)
{
    /* What follows is a version, or a compiler's suffix such as ".part.0". */
    g_autofree char *bare = g_strndup(name, strcspn(name, name[0] == '_' ? "@" : "@."));
    char *readable = cplus_demangle(bare, DMGL_AUTO | DMGL_ANSI);
    char *result = g_strdup(readable ? readable : bare);
    free(readable);
    drop_template_arguments(result);
    return result;
}

static const char *text_attribute(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static uint32_t number_attribute(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word number;
    return dwarf_formudata(dwarf_attr_integrate(die, name, &attribute), &number) == 0
               ? (uint32_t)number
               : 0;
}

/* gcc gives a local C++ function no linkage name, so there its symbol says more. */
static char *function_name(Dwarf_Die *function, const struct span *symbol)
{
    const char *name = text_attribute(function, DW_AT_linkage_name);
    if (!name && symbol && g_str_has_prefix(symbol->name, "_Z"))
        name = symbol->name;
    if (!name)
        name = text_attribute(function, DW_AT_name);
    return name ? demangle(name) : NULL;
}

static char *source_path(Dwarf_Die *unit, const char *file)
{
    if (!file)
        return NULL;
    const char *folder = text_attribute(unit, DW_AT_comp_dir);
    if (g_path_is_absolute(file) || (folder && g_path_is_absolute(folder)))
        return g_canonicalize_filename(file, g_path_is_absolute(file) ? NULL : folder);
    return g_strdup(file);
}

static struct finding_frame position_at(Dwarf_Die *unit, uint64_t address)
{
    Dwarf_Line *row = dwarf_getsrc_die(unit, address);
    int line = 0;
    int column = 0;
    if (!row)
        return (struct finding_frame){0};
    dwarf_lineno(row, &line);
    dwarf_linecol(row, &column);
    return (struct finding_frame){.file = source_path(unit, dwarf_linesrc(row, NULL, NULL)),
                                  .line = (uint32_t)line,
                                  .column = (uint32_t)column};
}

static struct finding_frame position_of_call(Dwarf_Die *unit, Dwarf_Die *inlined)
{
    struct finding_frame frame = {.line = number_attribute(inlined, DW_AT_call_line),
                                  .column = number_attribute(inlined, DW_AT_call_column)};
    Dwarf_Files *files;
    if (dwarf_getsrcfiles(unit, &files, NULL) == 0)
        frame.file = source_path(
            unit, dwarf_filesrc(files, number_attribute(inlined, DW_AT_call_file), NULL, NULL));
    return frame;
}

uint64_t describe_code(const char *path, uint64_t address, GArray *frames)
{
    struct image *image = image_open(path);
    if (!image)
        return 0;
    const struct span *symbol = image_symbol(image, address);
    struct finding_frame frame = {0};
    Dwarf_Die unit;
    if (image_unit(image, address, &unit))
        frame = position_at(&unit, address);
    g_autoptr(GArray) scopes = image_scopes(image, address);
    for (guint i = scopes->len; i-- > 0;) {
        Dwarf_Die *scope = &g_array_index(scopes, Dwarf_Die, i);
        if (i > 0 && dwarf_tag(scope) != DW_TAG_inlined_subroutine)
            continue;
        frame.function = function_name(scope, i == 0 ? symbol : NULL);
        frame.function_line = number_attribute(scope, DW_AT_decl_line);
        if (i > 0) {
            g_array_append_val(frames, frame);
            frame = position_of_call(&unit, scope);
        }
    }
    if (!frame.function && symbol)
        frame.function = demangle(symbol->name);
    if (frame.function || frame.file)
        g_array_append_val(frames, frame);
    return symbol ? address - symbol->start : 0;
}
