#include "actions.h"

#include "computing.h"

#include <errno.h>
#include <link.h>
#include <string.h>
#include <sys/auxv.h>

enum {
    /* A thread's first runs of a line are all reported. Then the gaps grow, by this fraction of the
     * runs so far, so a million make about a hundred more. */
    FREE_HITS = 64,
    GAP_FRACTION = 8,
    /* Points are never further apart than this, so that the lines of an endless loop stand out. */
    LONGEST_POINT_GAP = 31,
    /* What a line takes, in the accesses to memory by which jostle_act measures work. */
    ACCESSES_PER_LINE = 16,
    /* Each of a line's first few checks has a place of its own. */
    CHECKS_TOLD_APART = 3,
    RECENT_TOUCHES = 4,
    /* Past these limits an action is lost or repeated, which only misleads the search. */
    MOST_ASSIGNMENTS = 8,
    MOST_ENTERED = 16,
    KNOWN_THREADS = 256,
    LONGEST_NAME = 80
};

struct touch {
    uint64_t object;
    uint64_t place;
    uint32_t frame;
    struct word name;
};

static const struct script_runtime *runtime;
static bool may_hide;

static struct {
    uintptr_t object;
    uint32_t id;
} threads[KNOWN_THREADS];

struct actor {
    struct source_line *line;
    bool is_reported; /* this run of the line */
    bool wants_check;
    bool yields;
    bool slice_is_over;
    unsigned checks;     /* since the line began or went on */
    uint32_t unreported; /* lines */
    uint32_t call_frame;
    unsigned assignment_count;
    unsigned touch_count;
    uint64_t touches[RECENT_TOUCHES]; /* since the last check */
    struct assignment {
        const void *frame;
        const struct source_line *line;
        struct touch touch;
    } assignments[MOST_ASSIGNMENTS];
    struct script_call call; /* its kind is JOSTLE_LINE for none */
    uint64_t call_place;
    struct entered {
        uintptr_t lock;
        unsigned count;
    } entered[MOST_ENTERED];
};

PER_THREAD(struct actor, own)

bool actions_are_on(void)
{
    return runtime != NULL;
}

/* A program that has the interpreter linked into it has locks of its own in the same module. */
static bool has_own_module(void)
{
    const ElfW(Phdr) *headers = (const void *)getauxval(AT_PHDR);
    uintptr_t bias = 0;
    for (size_t i = 0; i < getauxval(AT_PHNUM); i++) {
        bias = headers[i].p_type == PT_PHDR ? (uintptr_t)headers - headers[i].p_vaddr : bias;
        if (headers[i].p_type == PT_LOAD &&
            (uintptr_t)runtime->code - bias - headers[i].p_vaddr < headers[i].p_memsz)
            return strncmp(program_invocation_short_name, runtime->program,
                           strlen(runtime->program)) == 0;
    }
    return true;
}

void actions_start(const struct script_runtime *started)
{
    if (!jostle_actions_wanted() || !interpreter_has(ROLE_TIMESLICE))
        return;
    runtime = started;
    may_hide = has_own_module();
    actions_hide(true);
}

void actions_hide(bool hide)
{
    if (may_hide)
        (hide ? jostle_hide_module : jostle_show_module)(runtime->code);
}

void actions_hide_part(const char *symbol)
{
    if (may_hide)
        jostle_hide_module(jostle_exported(symbol));
}

void actions_lose_sight(void)
{
    actions_hide(false);
    may_hide = false;
}

static uint64_t mix(uint64_t hash, uint64_t value)
{
    hash = (hash ^ value) * 0x9e3779b97f4a7c15U;
    return hash ^ hash >> 32;
}

static uint64_t place_on_line(uint64_t part)
{
    return mix(own()->line ? own()->line->place : 0, part);
}

static uint32_t current_frame(void)
{
    return jostle_script_wanted() ? runtime->frame() : 0;
}

/* `buffer` has LONGEST_NAME bytes. */
static const char *text_of(struct word name, char *buffer)
{
    if (!jostle_script_wanted() || name.length == 0 || name.length >= LONGEST_NAME)
        return NULL;
    buffer[name.length] = '\0';
    return memcpy(buffer, name.text, name.length);
}

void actions_count_line(void)
{
    own()->unreported++;
    own()->slice_is_over |= interpreter_slice_is_over();
}

void actions_resume(struct source_line *line)
{
    own()->checks = own()->line == line ? own()->checks : 1;
    own()->line = line;
}

bool actions_enter(struct source_line *line)
{
    const uint32_t thread = jostle_thread();
    if (line->thread != thread) {
        line->thread = thread;
        line->hits = line->next_reported = 0;
        if (line->text && line_may_wait(line->text))
            computing_may_wait();
    }
    actions_count_line();
    own()->line = line;
    own()->checks = 0;
    own()->is_reported = line->hits++ >= line->next_reported;
    if (own()->is_reported && line->hits > FREE_HITS)
        line->next_reported = line->hits + line->hits / GAP_FRACTION;
    own()->wants_check |= own()->is_reported || line->hits % LONGEST_POINT_GAP == 0;
    return own()->is_reported;
}

struct source_line *actions_line(void)
{
    return own()->line;
}

static struct touch touch_of(uintptr_t owner, uint64_t part, struct word name)
{
    return (struct touch){mix(mix(0, owner), part), place_on_line(part), current_frame(), name};
}

static void report_touch(bool changes, const struct touch *touch)
{
    for (unsigned i = 0; i < own()->touch_count && i < RECENT_TOUCHES; i++)
        if (own()->touches[i] == touch->object + changes)
            return;
    own()->touches[own()->touch_count++ % RECENT_TOUCHES] = touch->object + changes;
    char name[LONGEST_NAME];
    jostle_act(&(struct jostle_action){.kind = changes ? JOSTLE_MAY_WRITE : JOSTLE_MAY_READ,
                                       .place = touch->place,
                                       .object = touch->object,
                                       .is_passing = true,
                                       .frame = touch->frame,
                                       .name = text_of(touch->name, name)});
    own()->wants_check = true;
}

void actions_touch(bool changes, uintptr_t owner, uint64_t part, struct word name)
{
    if (own()->is_reported) {
        const struct touch touch = touch_of(owner, part, name);
        report_touch(changes, &touch);
    }
}

void actions_assign(const void *frame, uintptr_t owner, uint64_t part, struct word name)
{
    if (own()->assignment_count == MOST_ASSIGNMENTS)
        memmove(own()->assignments, own()->assignments + 1,
                --own()->assignment_count * sizeof *own()->assignments);
    own()->assignments[own()->assignment_count++] =
        (struct assignment){frame, own()->line, touch_of(owner, part, name)};
}

void actions_end_line(const void *frame)
{
    while (own()->assignment_count &&
           own()->assignments[own()->assignment_count - 1].frame == frame)
        report_touch(true, &own()->assignments[--own()->assignment_count].touch);
}

static size_t slot_of_thread(uintptr_t object)
{
    return mix(0, object) % KNOWN_THREADS;
}

void actions_name_thread(uintptr_t object)
{
    threads[slot_of_thread(object)].object = object;
    threads[slot_of_thread(object)].id = jostle_thread();
}

static struct jostle_action action_of(const struct script_call *call, uint64_t place,
                                      uint32_t frame, char *name)
{
    const size_t slot = slot_of_thread(call->object);
    return (struct jostle_action){.kind = call->kind,
                                  .place = place,
                                  .object = call->kind != JOSTLE_JOIN ? call->object
                                            : threads[slot].object == call->object
                                                ? threads[slot].id
                                                : 0,
                                  .lock = call->lock,
                                  .is_passing = true,
                                  .frame = frame,
                                  .name = text_of(call->name, name)};
}

void actions_call(const struct script_call *call)
{
    actions_end_call(true);
    computing_interrupt();
    own()->call = *call;
    own()->call_place = place_on_line(call->callers);
    own()->call_frame = current_frame();
    char name[LONGEST_NAME];
    const struct jostle_action action = action_of(call, own()->call_place, own()->call_frame, name);
    jostle_act(&action);
    own()->call.kind = call->kind < JOSTLE_LOCK ? JOSTLE_LINE : call->kind;
    own()->wants_check = true;
}

const struct script_call *actions_current_call(void)
{
    return own()->call.kind == JOSTLE_LINE ? NULL : &own()->call;
}

void actions_end_call(bool succeeded)
{
    if (!actions_current_call())
        return;
    char name[LONGEST_NAME];
    const struct jostle_action action =
        action_of(&own()->call, own()->call_place, own()->call_frame, name);
    own()->call.kind = JOSTLE_LINE;
    own()->touch_count = 0;
    jostle_acted(&action, succeeded);
}

unsigned actions_count_entries(uintptr_t lock, int change)
{
    struct entered *spare = NULL;
    for (struct entered *entry = own()->entered; entry < own()->entered + MOST_ENTERED; entry++) {
        const unsigned before = entry->count;
        if (before && entry->lock == lock) {
            entry->count += (unsigned)change;
            return before;
        }
        spare = spare || before ? spare : entry;
    }
    if (spare && change > 0)
        *spare = (struct entered){lock, (unsigned)change};
    return 0;
}

void actions_yield(void)
{
    own()->yields = true;
}

void actions_want_point(void)
{
    own()->wants_check = true;
}

bool actions_want_check(void)
{
    return own()->wants_check || own()->yields || own()->slice_is_over;
}

bool actions_check(void)
{
    if (!actions_want_check())
        return false;
    const struct jostle_action action = {.kind = own()->yields ? JOSTLE_YIELD : JOSTLE_LINE,
                                         .place = place_on_line(own()->checks),
                                         .unreported = own()->unreported * ACCESSES_PER_LINE,
                                         .step_aside = runtime->step_aside,
                                         .frame = current_frame()};
    const bool slice_is_over = own()->slice_is_over;
    /* What the line is about to assign may be worked out from something read after this check. */
    own()->wants_check = own()->assignment_count &&
                         own()->assignments[own()->assignment_count - 1].line == own()->line &&
                         own()->checks < CHECKS_TOLD_APART;
    own()->checks += own()->checks < CHECKS_TOLD_APART;
    own()->yields = own()->slice_is_over = false;
    own()->unreported = own()->touch_count = 0;
    const bool stopped = jostle_act(&action);
    if (slice_is_over && jostle_had_runaway())
        interpreter_end_slice();
    else if (slice_is_over)
        runtime->step_aside(interpreter_end_slice);
    return stopped;
}
