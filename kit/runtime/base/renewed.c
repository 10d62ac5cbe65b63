#include "renewed.h"

#include "notes.h"
#include "text.h"

static int32_t translate(int32_t id, bool forward)
{
    const struct snapshot_state *snapshot = &shared->snapshot;
    const long size = id < 0 ? -(long)id : id;
    for (uint32_t i = 0; run_is_resumed() && size && i < snapshot->id_count; i++) {
        const struct renewed_id *entry = &snapshot->ids[i];
        if (size == (forward ? entry->before : entry->now))
            return (forward ? entry->now : entry->before) * (id < 0 ? -1 : 1);
    }
    return id;
}

int32_t renewed_id_now(int32_t id)
{
    return translate(id, true);
}

int32_t renewed_id_before(int32_t id)
{
    return translate(id, false);
}

void renewed_find_file(uint64_t *device, uint64_t *inode)
{
    const struct renewed_file *files = shared->snapshot.files;
    const uint32_t count = shared->snapshot.file_count;
    uint32_t low = 0;
    for (uint32_t high = count; low < high;) {
        const uint32_t middle = (low + high) / 2;
        if (files[middle].now.inode < *inode)
            low = middle + 1;
        else
            high = middle;
    }
    for (; low < count && files[low].now.inode == *inode; low++) {
        if (files[low].now.device == *device) {
            *device = files[low].before.device;
            *inode = files[low].before.inode;
            return;
        }
    }
}

struct frozen_process *renewed_process(uint32_t index)
{
    for (uint32_t i = 0; run_is_resumed() && i < shared->snapshot.process_count; i++)
        if (shared->snapshot.processes[i].index == index)
            return &shared->snapshot.processes[i];
    return NULL;
}

int32_t renewed_parent(int32_t parent)
{
    const struct frozen_process *own = renewed_process(this_process);
    if (!own || parent != own->pid)
        return parent;
    const uint32_t index = shared->processes[this_process].parent;
    return index != INDEX_NONE && shared->processes[index].fate == PROCESS_LIVE
               ? renewed_id_now(own->parent)
               : shared->control.keeper;
}

int32_t renewed_proxy(int32_t child)
{
    for (uint32_t i = 0; run_is_resumed() && i < shared->snapshot.process_count; i++) {
        const struct frozen_process *process = &shared->snapshot.processes[i];
        if (process->proxy && (child == process->pid || child == process->copy))
            return process->proxy;
    }
    return child;
}

bool renewed_pass_to_proxy(uint32_t index)
{
    const struct frozen_process *process = renewed_process(index);
    if (!process || !process->proxy)
        return false;
    for (uint32_t i = 0; i < shared->snapshot.id_count; i++)
        if (shared->snapshot.ids[i].before == process->pid)
            shared->snapshot.ids[i].now = process->proxy;
    shared->processes[index].pid = process->proxy;
    return true;
}

void renewed_ids_show(const char *because, const char *detail)
{
    struct snapshot_state *snapshot = &shared->snapshot;
    if (!run_is_resumed() || !snapshot->id_count)
        return;
    text_format(snapshot->obstacle, sizeof snapshot->obstacle, "the target %s%s", because, detail);
    run_finish(ENDING_ISOLATE);
}
