#include "details.h"

#include "runtime/base/text.h"
#include "runtime/modules/modules.h"
#include "runtime/modules/unwind.h"

enum {
    /* Enough to get out of an unoptimised standard library and a portability layer. */
    PATH_FRAMES = 24,
    /* An event's details cost about a microsecond. After this many steps only a thread's first few
     * at each site get them, so that a livelock is not slowed for long. */
    STEPS_IN_FULL = 30000,
    VISITS_IN_FULL = 64,
    /* A thread that has taken this many paths with no other running in between is at some long work
     * of its own, such as printing a backtrace. For the rest of it, an access gets a path only the
     * first time, and a heap block a short one. */
    PATHS_IN_A_STRETCH = 10000,
    SHORT_PATH_FRAMES = 4,
    /* A full hash table loses entries instead of growing slow. */
    MOST_PROBES = 64
};

static bool follows_script;

/* This process's latest instruction, whose result has yet to be looked at. */
static struct {
    uint64_t next_step; /* or 0 */
    uint64_t address;
    uint64_t size;
} unfinished;

static struct {
    const struct thread *thread;
    uint32_t paths;
} stretch;

static __thread struct {
    uint32_t path;
    uint32_t name; /* of the object of its latest action */
} script;

/* How many of the slots are in use for that many paths. Each page of them costs a run a fault. */
static size_t path_slot_count(uint32_t paths)
{
    enum { FEW_PATHS = 1 << 9, SOME_PATHS = 1 << 13 };
    return 2UL * (paths < FEW_PATHS ? FEW_PATHS : paths < SOME_PATHS ? SOME_PATHS : MAX_CALL_PATHS);
}

/* The slot that has the path or is free for it; NULL if there is none. */
static uint32_t *find_path_slot(const struct call_path *wanted)
{
    struct details *details = &shared->details;
    const size_t mask = path_slot_count(details->tables.paths) - 1;
    const uint64_t hash = hash_mix(
        hash_mix(hash_mix(0, wanted->frame), (uint64_t)wanted->caller << 32 | wanted->line),
        (uint64_t)wanted->file << 32 | wanted->function);
    for (uint64_t probe = 0; probe < MOST_PROBES; probe++) {
        uint32_t *slot = &details->tables.path_slots[(hash + probe) & mask];
        if (!*slot || memcmp(&details->paths[*slot % MAX_CALL_PATHS], wanted, sizeof *wanted) == 0)
            return slot;
    }
    return NULL;
}

static void refill_path_slots(void)
{
    struct detail_tables *tables = &shared->details.tables;
    memset(tables->path_slots, 0, path_slot_count(tables->paths) * sizeof tables->path_slots[0]);
    for (uint32_t index = 1; index <= tables->paths % MAX_CALL_PATHS; index++) {
        uint32_t *slot = find_path_slot(&shared->details.paths[index]);
        if (slot)
            *slot = index;
    }
}

static uint32_t intern_path(struct call_path wanted)
{
    struct details *details = &shared->details;
    if (details->tables.paths == 0)
        refill_path_slots();
    uint32_t *slot = find_path_slot(&wanted);
    const uint32_t index = details->tables.paths + 1;
    if (!slot || *slot || index >= MAX_CALL_PATHS)
        return slot ? *slot : NO_PATH;
    details->paths[index] = wanted;
    *slot = details->tables.paths = index;
    if (path_slot_count(index) != path_slot_count(index - 1))
        refill_path_slots();
    return index;
}

static uint32_t intern_text(const char *text)
{
    struct details *details = &shared->details;
    uint64_t hash = 0;
    size_t length = 0;
    for (; text[length]; length++)
        hash = hash * 31 + (unsigned char)text[length];
    hash = hash_mix(0, hash);
    if (details->tables.text_bytes == 0)
        memset(details->tables.text_slots, 0, sizeof details->tables.text_slots);
    for (uint64_t probe = 0; probe < MOST_PROBES; probe++) {
        uint32_t *slot =
            &details->tables.text_slots[(hash + probe) % COUNT_OF(details->tables.text_slots)];
        if (!*slot) {
            const size_t offset = (size_t)details->tables.text_bytes + 1;
            if (offset + length >= MAX_DETAIL_TEXT_BYTES)
                break;
            memcpy(details->texts + offset, text, length + 1);
            details->tables.text_bytes = (uint32_t)(offset + length);
            return *slot = (uint32_t)offset;
        }
        if (strcmp(details->texts + *slot % MAX_DETAIL_TEXT_BYTES, text) == 0)
            return *slot;
    }
    return NO_TEXT;
}

static bool stretch_is_long(void)
{
    return stretch.thread == this_thread && stretch.paths > PATHS_IN_A_STRETCH;
}

static uint32_t own_path(size_t most_frames)
{
    stretch.paths = stretch.thread == this_thread ? stretch.paths + 1 : 0;
    stretch.thread = this_thread;
    site_key frames[PATH_FRAMES];
    size_t depth = 0;
    struct cursor cursor = unwind_here();
    while (depth < most_frames && unwind_step_along(&cursor)) {
        const struct module *module = module_at(cursor.pc);
        if (!module_is_plumbing(module, cursor.pc))
            frames[depth++] = site_with_aspect(module_site(module, cursor.pc), cursor.exact);
    }
    uint32_t path = NO_PATH;
    while (depth-- > 0)
        path = intern_path((struct call_path){.frame = frames[depth], .caller = path});
    return path;
}

/* The access itself may be about to fault. */
static bool read_value(uint64_t address, uint64_t size, uint64_t *value)
{
    const uint64_t word = address & ~(sizeof *value - 1);
    *value = 0;
    if (size == 0 || address + size > word + sizeof *value ||
        !is_still_readable((const void *)word))
        return false;
    *value =
        *(const volatile uint64_t *)word >> (address - word) * 8 & UINT64_MAX >> (64 - size * 8);
    return true;
}

static struct event_detail *detail_at(uint64_t step)
{
    return &shared->details.events[step & (shared->plan.log_capacity - 1) & (MAX_EVENTS - 1)];
}

void details_of_event(const struct visit *visit, uint64_t object, uint64_t extent)
{
    const uint64_t step = shared->totals.steps;
    struct event_detail *previous = detail_at(step - 1);
    if (step && unfinished.next_step == step &&
        read_value(unfinished.address, unfinished.size, &previous->after))
        previous->flags |= HAS_VALUE_AFTER;
    unfinished.next_step = 0;
    struct event_detail *detail = about_to_write(detail_at(step));
    *detail = (struct event_detail){.path = script.path};
    if (site_is_action(visit->site)) {
        detail->name = script.name;
        return;
    }
    if (step > STEPS_IN_FULL && visit->count > VISITS_IN_FULL)
        return;
    const uint32_t effects = operation_effects(visit->operation);
    if (effects & EFFECT_INSTRUCTION ? !stretch_is_long() || visit->count <= 1 : !follows_script)
        detail->path = own_path(PATH_FRAMES);
    if (effects & EFFECT_INSTRUCTION && read_value(object, extent, &detail->before))
        detail->flags = HAS_VALUE_BEFORE;
    if (detail->flags && effects & EFFECT_WRITE)
        unfinished = (__typeof__(unfinished)){step + 1, object, extent};
}

void details_of_action(uint32_t path, const char *name)
{
    script.path = path ? path : script.path;
    script.name = name ? intern_text(name) : NO_TEXT;
}

void details_of_heap(const void *block, size_t size)
{
    struct details *details = &shared->details;
    if (follows_script || details->tables.heap_changes > MAX_HEAP_CHANGES)
        return;
    const uint32_t index = __atomic_fetch_add(&details->tables.heap_changes, 1, __ATOMIC_RELAXED);
    if (index < MAX_HEAP_CHANGES)
        details->heap[index] =
            (struct heap_change){(uintptr_t)block, size, shared->totals.steps, this_thread->index,
                                 own_path(stretch_is_long() ? SHORT_PATH_FRAMES : PATH_FRAMES)};
}

void details_follow_script(void)
{
    follows_script = true;
}

bool details_follows_script(void)
{
    return follows_script;
}

uint32_t details_script_frame(uint32_t caller, const char *file, uint32_t line,
                              const char *function, bool in_library)
{
    return intern_path((struct call_path){in_library ? FRAME_IN_SCRIPT_LIBRARY : FRAME_IN_SCRIPT,
                                          caller, line, intern_text(file), intern_text(function)});
}

void details_script_step(enum script_step_kind kind, uint32_t path, uint64_t object,
                         const char *name)
{
    struct details *details = &shared->details;
    script.path = path;
    if (!run_has_begun())
        return;
    const uint64_t number = __atomic_fetch_add(&details->tables.script_steps, 1, __ATOMIC_RELAXED);
    details->script[script_step_slot(number)] =
        (struct script_step){.step = shared->totals.steps,
                             .object = object,
                             .kind = kind,
                             .thread = this_thread->index,
                             .path = path,
                             .name = name ? intern_text(name) : NO_TEXT};
}

void details_of_intervention(uint32_t index)
{
    if (follows_script)
        details_script_step(SCRIPT_INTERVENTION, script.path, index, NULL);
}
