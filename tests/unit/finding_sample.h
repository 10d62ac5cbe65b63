/* A small finding for the unit tests: T1 holds `a`, stops, and deadlocks with T2. */
#ifndef JOSTLE_TEST_FINDING_SAMPLE_H
#define JOSTLE_TEST_FINDING_SAMPLE_H

#include "finding/finding.h"
#include "finding/schema.h"
#include "support/support.h"

/* Markup, a terminal escape, a carriage return and bytes that are not UTF-8. */
#define HOSTILE "</script><b>&amp;]]>```*x*\033[2J\r\xff\xfe"

/* Location N is line N + 1 of bank.c. */
static inline void sample_add_event(struct finding *finding, uint32_t thread, uint16_t operation,
                                    uint16_t aspect, uint32_t object, uint32_t line)
{
    while (finding->locations->len < line) {
        struct finding_location *location = FINDING_ADD(finding->locations, location);
        location->module = 0;
        location->address = 0x1000 + finding->locations->len;
        struct finding_frame *frame = FINDING_ADD(location->frames, frame);
        frame->function = g_strdup("transfer");
        frame->file = g_strdup("/project/bank.c");
        frame->line = finding->locations->len;
    }
    const struct finding_event event = {.step = finding->steps++,
                                        .waker = STEP_NONE,
                                        .thread = thread,
                                        .location = line - 1,
                                        .object = object,
                                        .occurrence = 1,
                                        .operation = operation,
                                        .aspect = aspect,
                                        .footprint = footprint_of(operation, 64 * (object + 1), 4)};
    g_array_append_val(finding->events, event);
    struct finding_thread *record = FINDING_ITEM(finding->threads, thread, thread);
    record->state = aspect == ASPECT_BLOCK ? THREAD_BLOCKED : THREAD_RUNNABLE;
    record->operation = operation;
    record->object = object;
    record->location = event.location;
}

static inline void sample_add_wait(struct finding *finding, uint32_t thread, uint16_t operation,
                                   uint32_t object, uint32_t line)
{
    sample_add_event(finding, thread, operation, ASPECT_BEFORE, object, line);
    sample_add_event(finding, thread, operation, ASPECT_BLOCK, object, line);
}

/* Holds `thread` now, before it does `operation` on a line that an event will have. */
static inline void sample_add_hold(struct finding *finding, uint32_t thread, uint32_t operation,
                                   uint32_t line)
{
    struct finding_intervention *hold = FINDING_ADD(finding->schedule, intervention);
    hold->action = ACTION_HOLD;
    hold->thread = thread;
    hold->step = finding->steps;
    hold->at = (struct finding_place){.thread = thread + 1,
                                      .address = 0x1000 + line,
                                      .occurrence = 1,
                                      .operation = operation,
                                      .location = line - 1};
}

/* Two threads, the objects `a` and `b`, and no events. */
static inline struct finding *sample_empty(enum failure_kind kind)
{
    struct finding *finding = finding_new();
    finding->failure = (struct failure){.kind = kind, .cause = 0xfedcba9876543210U};
    finding->stamp = 7;
    g_strfreev(finding->target->argv);
    finding->target->argv = g_strdupv((GStrv)WORDS("./bank", "--name", HOSTILE));
    finding->output = g_bytes_new_static("before\0" HOSTILE, sizeof "before\0" HOSTILE - 1);
    struct finding_module *module = FINDING_ADD(finding->modules, module);
    module->identity = g_strdup("ab12");
    module->path = g_strdup("/project/\xff/bank");
    FINDING_ADD(finding->processes, process)->program = g_strdup("bank");
    for (uint32_t i = 0; i < 2; i++) {
        struct finding_thread *thread = FINDING_ADD(finding->threads, thread);
        thread->id = i + 1;
        thread->process = 0;
        *FINDING_ADD(finding->objects, object) =
            (struct finding_object){g_strdup(i ? "b" : "a"), true};
    }
    return finding;
}

static inline struct finding *sample_deadlock(void)
{
    struct finding *finding = sample_empty(FAILURE_DEADLOCK);
    sample_add_event(finding, 0, OP_MUTEX_LOCK, ASPECT_BEFORE, 0, 1);
    sample_add_hold(finding, 0, OP_MUTEX_LOCK, 2);
    sample_add_event(finding, 1, OP_MUTEX_LOCK, ASPECT_BEFORE, 1, 3);
    sample_add_wait(finding, 1, OP_MUTEX_LOCK, 0, 4);
    sample_add_wait(finding, 0, OP_MUTEX_LOCK, 1, 2);
    FINDING_ITEM(finding->threads, thread, 0)->holder = 1;
    FINDING_ITEM(finding->threads, thread, 1)->holder = 0;
    return finding;
}

#endif
