/* What a picker sees of the scheduler. */
#include "internal.h"

#include "runtime/core/clock.h"
#include "runtime/core/modes/deadlines.h"
#include "runtime/pickers/picker.h"

static RUN_TABLE(unsigned char, picker_bytes, PICKER_MEMORY_BYTES);

void *picker_memory(void)
{
    return picker_bytes;
}

const struct thread_record *picker_threads(void)
{
    return shared->threads;
}

void picker_switch_to(uint32_t thread, struct intervention *choice)
{
    scheduler->named_by_picker = thread;
    choice->action = ACTION_SWITCH;
    choice->value = shared->threads[thread].id;
}

uint32_t picker_first_runnable(void)
{
    return world->runnable.first - 1;
}

uint32_t picker_next_runnable(uint32_t thread)
{
    return all_threads[thread].links[LINK_QUEUE].next - 1;
}

uint64_t picker_step(void)
{
    return shared->totals.steps;
}

uint32_t picker_time_to_deadline(uint32_t most)
{
    const uint64_t limit = now() + most * MILLISECOND;
    const uint64_t time = clock_next_deadline() <= limit ? time_until(deadlines_last_by(limit)) : 0;
    return (uint32_t)((time + MILLISECOND - 1) / MILLISECOND);
}
