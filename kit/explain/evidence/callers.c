#include "callers_internal.h"

#include "finding/schema.h"
#include "finding/words.h"

enum {
    /* Lines from a function's name to what it wraps. A wrapper of a call may first convert its
     * arguments, or choose among variants; one of an instruction is a line or two. */
    LONGEST_CALL_WRAPPER = 25,
    LONGEST_ACCESS_WRAPPER = 4,
    MOST_CITED = 3,
};

/* What a function and its callees did of one sort: calls, or instructions. */
struct usage {
    struct variety lines;
    struct variety operations;
    struct variety objects;
    struct variety callers;
};

struct function {
    struct usage calls;
    struct usage accesses;
    bool writes;
};

struct callers *callers_new(struct finding *finding, struct locator *locator,
                            const struct details *details)
{
    struct callers *callers = g_new(struct callers, 1);
    *callers = (struct callers){
        .finding = finding,
        .locator = locator,
        .paths = g_array_new(false, false, sizeof(struct call_path)),
        .texts = g_string_new(NULL),
        .stacks = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref),
        .functions = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
        .frame_functions = g_hash_table_new(NULL, NULL),
        .made = g_hash_table_new(NULL, NULL),
        .noted = g_hash_table_new_full(NULL, NULL, NULL, g_free),
        .files = g_hash_table_new_full(NULL, NULL, NULL, g_free),
        .lockers = g_hash_table_new_full(NULL, NULL, NULL, g_free),
        .located = g_hash_table_new(NULL, NULL)};
    if (details) {
        g_array_append_vals(callers->paths, details->paths,
                            MIN(details->tables.paths, MAX_CALL_PATHS - 1) + 1);
        g_string_append_len(callers->texts, details->texts,
                            MIN(details->tables.text_bytes, MAX_DETAIL_TEXT_BYTES));
    }
    return callers;
}

void callers_free(struct callers *callers)
{
    g_array_unref(callers->paths);
    g_string_free(callers->texts, true);
    g_hash_table_unref(callers->stacks);
    g_hash_table_unref(callers->functions);
    g_hash_table_unref(callers->frame_functions);
    g_hash_table_unref(callers->made);
    g_hash_table_unref(callers->noted);
    g_hash_table_unref(callers->files);
    g_hash_table_unref(callers->lockers);
    g_hash_table_unref(callers->located);
    g_free(callers);
}

static const struct call_path *path_at(const struct callers *callers, uint32_t path)
{
    return path != NO_PATH && path < callers->paths->len
               ? &g_array_index(callers->paths, struct call_path, path)
               : NULL;
}

const struct call_path *callers_script_frame(const struct callers *callers, uint32_t path)
{
    const struct call_path *frame = path_at(callers, path);
    return frame && call_path_is_script(frame) ? frame : NULL;
}

bool callers_is_script(const struct callers *callers, uint32_t path)
{
    return callers_script_frame(callers, path) != NULL;
}

const char *callers_text(const struct callers *callers, uint32_t offset)
{
    return offset != NO_TEXT && offset < callers->texts->len ? callers->texts->str + offset : "";
}

static GArray *native_stack(struct locator *locator, const struct call_path *paths, uint32_t count,
                            uint32_t path)
{
    GArray *stack = g_array_new(false, false, sizeof(uint32_t));
    for (; path != NO_PATH && path < count && !call_path_is_script(&paths[path]) &&
           stack->len < DEEPEST_PATH;
         path = paths[path].caller) {
        const uint32_t location = locate_frame(locator, paths[path].frame);
        g_array_append_val(stack, location);
    }
    return stack;
}

const GArray *callers_stack(struct callers *callers, uint32_t path)
{
    GArray *stack = g_hash_table_lookup(callers->stacks, GUINT_TO_POINTER(path));
    if (!stack) {
        stack = native_stack(callers->locator, (const void *)callers->paths->data,
                             callers->paths->len, path);
        g_hash_table_insert(callers->stacks, GUINT_TO_POINTER(path), stack);
    }
    return stack;
}

GArray *callers_foreign_stack(struct callers *callers, const struct details *details, uint32_t path)
{
    return native_stack(callers->locator, details->paths, MAX_CALL_PATHS, path);
}

/* A stack's frames in one array, inlined ones too. Their texts are borrowed. */
static GArray *flatten(const struct finding *finding, const GArray *stack)
{
    GArray *frames = g_array_new(false, false, sizeof(struct finding_frame));
    for (guint i = 0; i < stack->len; i++) {
        const GArray *own =
            FINDING_ITEM(finding->locations, location, g_array_index(stack, uint32_t, i))->frames;
        g_array_append_vals(frames, own->data, own->len);
        if (own->len)
            FINDING_ITEM(frames, frame, frames->len - 1)->called = true;
    }
    return frames;
}

/* The index of the first of the program's own frames at or after `index`, or their number. */
static guint next_own(const GArray *frames, guint index)
{
    while (index < frames->len && !frame_is_own(FINDING_ITEM(frames, frame, index)))
        index++;
    return MIN(index, frames->len);
}

/* The same for all copies of one location's frame, as they borrow its texts. */
static uint64_t frame_key(const struct finding_frame *frame)
{
    return hash_mix(hash_mix(hash_mix(0, (uintptr_t)frame->file), (uintptr_t)frame->function),
                    (uint64_t)frame->function_line << 32 | frame->line);
}

static struct function *function_of(const struct callers *callers,
                                    const struct finding_frame *frame)
{
    struct function *function =
        g_hash_table_lookup(callers->frame_functions, (void *)frame_key(frame));
    if (function)
        return function;
    g_autofree char *key = g_strdup_printf("%s:%u:%s", frame->file, frame->function_line,
                                           frame->function ? frame->function : "");
    function = g_hash_table_lookup(callers->functions, key);
    if (!function)
        g_hash_table_insert(callers->functions, g_steal_pointer(&key),
                            function = g_new0(struct function, 1));
    g_hash_table_insert(callers->frame_functions, (void *)frame_key(frame), function);
    return function;
}

static bool is_access(uint32_t operation)
{
    return operation_effects(operation) & EFFECT_INSTRUCTION;
}

void callers_note(struct callers *callers, uint32_t path, uint32_t operation, uint64_t object)
{
    void *key = (void *)((uint64_t)path << 8 | operation);
    struct variety *objects = g_hash_table_lookup(callers->noted, key);
    if (!objects)
        g_hash_table_insert(callers->noted, key, objects = g_new0(struct variety, 1));
    if (!see(objects, object))
        return;
    if (callers_is_script(callers, path) && operation_effects(operation) & EFFECT_LOCK)
        callers_note_locker(callers, callers_script_frame(callers, path));
    g_autoptr(GArray) frames = flatten(callers->finding, callers_stack(callers, path));
    for (guint i = next_own(frames, 0), next; i < frames->len; i = next) {
        const struct finding_frame *frame = FINDING_ITEM(frames, frame, i);
        struct function *function = function_of(callers, frame);
        struct usage *usage = is_access(operation) ? &function->accesses : &function->calls;
        function->writes |= is_access(operation) && operation != OP_LOAD;
        see(&usage->lines, frame->line);
        see(&usage->operations, operation);
        see(&usage->objects, object);
        next = next_own(frames, i + 1);
        if (next < frames->len)
            see(&usage->callers, hash_mix(g_str_hash(FINDING_ITEM(frames, frame, next)->file),
                                          FINDING_ITEM(frames, frame, next)->line));
    }
}

enum wrapping {
    WRAPS_NOT,
    WRAPS_PERHAPS, /* it does one thing, but the run shows too few uses to tell why */
    WRAPS_SURELY   /* it does one thing, for several callers */
};

static enum wrapping wrapping_of(const struct callers *callers, const struct finding_frame *frame,
                                 uint32_t operation)
{
    const struct function *function = function_of(callers, frame);
    const bool access = is_access(operation);
    const struct usage *usage = access ? &function->accesses : &function->calls;
    const bool has_callers = usage->callers.seen == SEEN_SEVERAL;
    const bool has_objects = usage->objects.seen == SEEN_SEVERAL;
    if (usage->lines.seen != SEEN_ONE ||
        frame->line - frame->function_line >
            (access ? LONGEST_ACCESS_WRAPPER : LONGEST_CALL_WRAPPER))
        return WRAPS_NOT;
    if (access)
        return function->calls.lines.seen != SEEN_NONE ? WRAPS_NOT
               : has_objects && has_callers            ? WRAPS_SURELY
                                                       : WRAPS_PERHAPS;
    /* One that works on data as well has a purpose of its own, unless it serves all comers. */
    const bool has_purpose = function->writes || function->accesses.lines.seen == SEEN_SEVERAL;
    if (usage->operations.seen != SEEN_ONE || (has_purpose && !(has_objects && has_callers)))
        return WRAPS_NOT;
    return has_callers ? WRAPS_SURELY : WRAPS_PERHAPS;
}

/* A layer with a single caller is a sure wrapper too, if that caller is. */
static guint past_sure_wrappers(const struct callers *callers, const GArray *frames, guint first,
                                uint32_t operation)
{
    guint past = first;
    for (guint i = first, next; (next = next_own(frames, i + 1)) < frames->len; i = next) {
        const enum wrapping wrapping =
            wrapping_of(callers, FINDING_ITEM(frames, frame, i), operation);
        if (wrapping == WRAPS_NOT)
            break;
        past = wrapping == WRAPS_SURELY ? next : past;
    }
    return past;
}

/* An accessor or an operator that is inlined from a header counts too. */
static bool may_wrap(const struct callers *callers, const struct finding_frame *frame,
                     const struct finding_frame *caller, uint32_t operation)
{
    if (wrapping_of(callers, frame, operation) == WRAPS_NOT ||
        g_strcmp0(frame->function, caller->function) == 0)
        return false;
    return !is_access(operation) ||
           function_of(callers, frame)->accesses.callers.seen == SEEN_SEVERAL ||
           (!frame->called && !g_str_equal(frame->file, caller->file));
}

uint32_t callers_add_location(struct finding *finding, uint32_t site, const GArray *frames,
                              guint count)
{
    struct finding_location *location = FINDING_ADD(finding->locations, location);
    if (site != INDEX_NONE) {
        const struct finding_location *base = FINDING_ITEM(finding->locations, location, site);
        *location =
            (struct finding_location){base->module, base->address, base->offset, location->frames};
    }
    for (guint i = 0; i < count; i++) {
        struct finding_frame *copy = FINDING_ADD(location->frames, frame);
        *copy = *FINDING_ITEM(frames, frame, i);
        copy->function = g_strdup(copy->function);
        copy->file = g_strdup(copy->file);
    }
    return finding->locations->len - 1;
}

/* The line that takes every lock, or waits on any condition, says nothing. Any other wrapper's may
 * still be the one to change, so it is cited beside its caller's. */
static bool only_passes_on(const struct callers *callers, const struct finding_frame *frame,
                           uint32_t operation)
{
    const uint32_t effects = operation_effects(operation);
    if (effects & EFFECT_LOCK || object_kind_of(operation) == OBJECT_THREAD)
        return true;
    return !is_access(operation) && object_kind_of(operation) == OBJECT_MEMORY &&
           operation != OP_FREE && function_of(callers, frame)->calls.objects.seen == SEEN_SEVERAL;
}

/* Many stacks differ only beyond the frames that are shown, and share one location. */
static uint32_t location_with(struct callers *callers, uint32_t site, const GArray *frames,
                              guint count)
{
    uint64_t key = hash_mix(1, site);
    for (guint i = 0; i < count; i++) {
        const struct finding_frame *frame = FINDING_ITEM(frames, frame, i);
        key =
            hash_mix(hash_mix(key, frame_key(frame)), (uint64_t)frame->wrapper << 1 | frame->cited);
    }
    uint32_t location = GPOINTER_TO_UINT(g_hash_table_lookup(callers->made, (void *)key)) - 1;
    if (location == INDEX_NONE) {
        location = callers_add_location(callers->finding, site, frames, count);
        g_hash_table_insert(callers->made, (void *)key, GUINT_TO_POINTER(location + 1));
    }
    return location;
}

uint32_t callers_locate_stack(struct callers *callers, uint32_t site, const GArray *stack,
                              uint32_t operation)
{
    g_autoptr(GArray) frames = flatten(callers->finding, stack);
    const guint first = next_own(frames, 0);
    guint shown = first;
    const guint past = past_sure_wrappers(callers, frames, first, operation);
    for (; shown < past; shown = next_own(frames, shown + 1)) {
        FINDING_ITEM(frames, frame, shown)->wrapper = true;
        FINDING_ITEM(frames, frame, shown)->cited =
            shown == first &&
            !only_passes_on(callers, FINDING_ITEM(frames, frame, shown), operation);
    }
    const guint next = next_own(frames, first + 1);
    if (shown == first && next < frames->len &&
        may_wrap(callers, FINDING_ITEM(frames, frame, first), FINDING_ITEM(frames, frame, next),
                 operation)) {
        /* A function that blocks at its first lock shows nothing else, so its own line leads. */
        const bool leads = is_access(operation) || operation_effects(operation) & EFFECT_LOCK;
        FINDING_ITEM(frames, frame, leads ? next : first)->cited = true;
        FINDING_ITEM(frames, frame, first)->wrapper = !leads;
        shown = next;
    }
    if (first == frames->len || (shown == first && location_is_own(callers->finding, site)))
        return site;
    return location_with(callers, site, frames, shown + 1);
}

uint32_t callers_locate(struct callers *callers, uint32_t site, uint32_t path, uint32_t operation)
{
    if (!path_at(callers, path))
        return site;
    void *key = (void *)((uint64_t)site << 32 | (uint64_t)path << 8 | operation);
    uint32_t location = GPOINTER_TO_UINT(g_hash_table_lookup(callers->located, key)) - 1;
    if (location == INDEX_NONE) {
        location =
            callers_is_script(callers, path)
                ? callers_locate_in_script(callers, site, path, false)
                : callers_locate_stack(callers, site, callers_stack(callers, path), operation);
        g_hash_table_insert(callers->located, key, GUINT_TO_POINTER(location + 1));
    }
    return location;
}

uint32_t callers_locate_apart(struct callers *callers, uint32_t path, uint32_t other,
                              uint32_t otherwise)
{
    g_autoptr(GArray) frames = flatten(callers->finding, callers_stack(callers, path));
    g_autoptr(GArray) others = flatten(callers->finding, callers_stack(callers, other));
    guint count = frames->len;
    for (guint left = others->len; count > 1 && left > 0; count--, left--)
        if (!frames_share_line(FINDING_ITEM(frames, frame, count - 1),
                               FINDING_ITEM(others, frame, left - 1)))
            break;
    const guint first = next_own(frames, 0);
    if (first >= count)
        return otherwise;
    if (other == NO_PATH)
        count = MIN(count, next_own(frames, next_own(frames, first + 1) + 1) + 1);
    for (guint i = count, cited = 0; --i > first && cited < MOST_CITED;) {
        struct finding_frame *frame = FINDING_ITEM(frames, frame, i);
        /* A compiler may split a function, and then it seems to call itself. */
        frame->cited = frame_is_own(frame) && g_strcmp0(frame->function, frame[-1].function) != 0;
        cited += frame->cited;
    }
    return callers_add_location(
        callers->finding, g_array_index(callers_stack(callers, path), uint32_t, 0), frames, count);
}

unsigned callers_depth_in(struct callers *callers, uint32_t path, const char *function)
{
    g_autoptr(GArray) frames = flatten(callers->finding, callers_stack(callers, path));
    unsigned depth = 0;
    FINDING_EACH (frame, frame, frames)
        depth += g_strcmp0(frame->function, function) == 0;
    return depth;
}

uint32_t callers_common_frame(const struct callers *callers, uint32_t path, uint32_t other)
{
    /* A caller's number is below its callees'. */
    for (const struct call_path *a, *b; (a = path_at(callers, path)) &&
                                        (b = path_at(callers, other)) && a->caller < path &&
                                        b->caller < other;) {
        if (a->caller == b->caller)
            break;
        if (a->caller > b->caller)
            path = a->caller;
        else
            other = b->caller;
    }
    return path;
}
