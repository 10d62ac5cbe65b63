#include "ids.h"

#include "protocol/arch/kernel.h"
#include "runtime/base/renewed.h"
#include "runtime/base/text.h"

/* The keeper comes first, then a range for processes and one for their other threads. */
enum {
    KERNEL_ID_LIMIT = 1 << 22,
    FIRST_PROCESS = 1,
    FIRST_THREAD = FIRST_PROCESS + MAX_PROCESSES,
    ID_COUNT = FIRST_THREAD + MAX_THREADS,
    /* The seed chooses among so many starts, so that all ids have seven digits as real ones may. */
    STARTS = 5000000
};

static int32_t first_id;
static int32_t keeper;

static RUN_STATE(bool, noted);

void ids_start(void)
{
    first_id = KERNEL_ID_LIMIT + 1 + (int32_t)(shared->settings.random_seed % STARTS);
    if (!shared->control.keeper)
        shared->control.keeper = (int32_t)KERNEL(SYS_getsid, 0);
    keeper = shared->control.keeper;
}

bool id_is_virtual(long id)
{
    return id >= first_id && id < first_id + ID_COUNT;
}

/* The kernel uses an id again, so the latest task to have it is the one meant. */
static int32_t offset_of(int32_t real)
{
    const struct thread *self = this_thread;
    if (real == shared->processes[this_process].pid)
        return FIRST_PROCESS + (int32_t)this_process;
    if (self && real == record_of(self)->tid)
        return FIRST_THREAD + (int32_t)self->index;
    if (real == keeper)
        return 0;
    for (uint32_t i = shared->totals.processes; i-- > 0;)
        if (shared->processes[i].pid == real)
            return FIRST_PROCESS + (int32_t)i;
    for (uint32_t i = shared->totals.threads; i-- > 0;)
        if (shared->threads[i].tid == real)
            return FIRST_THREAD + (int32_t)i;
    return -1;
}

int32_t id_to_virtual(int32_t id)
{
    if (run_is_resumed())
        id = shared->ids.are_real ? renewed_id_before(id) : renewed_id_now(id);
    const int32_t offset = id > 0 && !shared->ids.are_real ? offset_of(id) : -1;
    if (offset < 0)
        return id;
    shared->ids.were_shown = true;
    return first_id + offset;
}

int32_t id_to_real(int32_t id)
{
    const long size = id < 0 ? -(long)id : id;
    if (!id_is_virtual(size))
        return renewed_id_now(id);
    const uint32_t offset = (uint32_t)(size - first_id);
    int32_t real = offset == 0 ? keeper : 0;
    if (offset - FIRST_PROCESS < shared->totals.processes)
        real = shared->processes[offset - FIRST_PROCESS].pid;
    else if (offset - FIRST_THREAD < shared->totals.threads)
        real = shared->threads[offset - FIRST_THREAD].tid;
    return real <= 0 ? id : id < 0 ? -real : real;
}

void ids_give_up(const char *because, const char *detail)
{
    struct ids *ids = &shared->ids;
    renewed_ids_show(because, detail);
    if (ids->are_real)
        return;
    text_format(ids->reason, sizeof ids->reason, "%s%s", because, detail);
    ids->are_real = true;
    if (ids->were_shown) {
        ids->stopped_run = true;
        run_finish(ENDING_ISOLATE);
    }
}

void ids_note_if_real(void)
{
    if (*noted || !shared->ids.reason[0])
        return;
    *noted = true;
    char text[2 * sizeof shared->ids.reason];
    text_format(
        text, sizeof text,
        "process and thread ids were real, and differ from run to run, because the target %s",
        shared->ids.reason);
    note_once(NOTE_SUMMARY, 0, text);
}
