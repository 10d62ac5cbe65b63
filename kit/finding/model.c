#include "finding.h"
#include "schema.h"

struct finding *finding_new(void)
{
    struct finding *finding = g_new0(struct finding, 1);
    schema_init(finding, finding_fields);
    finding->target = target_new();
    finding->events = g_array_new(false, false, sizeof(struct finding_event));
    return finding;
}

void finding_free(struct finding *finding)
{
    if (!finding)
        return;
    schema_clear(finding, finding_fields);
    target_free(finding->target);
    g_array_unref(finding->events);
    g_free(finding->path);
    g_free(finding->folder);
    g_free(finding);
}

struct failure finding_failure(const struct finding *finding)
{
    return finding->failure;
}

uint32_t finding_tag(const struct finding *finding)
{
    return (uint32_t)(hash_mix(0, finding->failure.cause) & 0xffff);
}

uint32_t finding_thread_index(const struct finding *finding, uint32_t id)
{
    for (guint i = 0; i < finding->threads->len; i++)
        if (FINDING_ITEM(finding->threads, thread, i)->id == id)
            return i;
    return INDEX_NONE;
}

guint finding_event_index(const struct finding *finding, uint64_t step)
{
    guint low = 0;
    guint high = finding->events->len;
    while (low < high) {
        const guint middle = low + (high - low) / 2;
        if (FINDING_ITEM(finding->events, event, middle)->step < step)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

bool finding_is_stall(const struct finding *finding, uint64_t step, guint index)
{
    const struct finding_event *event = FINDING_ITEM(finding->events, event, index);
    return event->step == step && event_is_wait(event) &&
           (index == 0 || event[-1].thread != event->thread ||
            event[-1].location != event->location || event[-1].aspect != ASPECT_BEFORE);
}

const char *finding_source_line(const struct finding *finding, const char *file, uint32_t line)
{
    FINDING_EACH (source, source, finding->sources) {
        if (g_strcmp0(source->file, file) != 0)
            continue;
        FINDING_EACH (line, candidate, source->lines)
            if (candidate->number == line)
                return candidate->text;
    }
    return NULL;
}

uint32_t finding_line_digest(const struct finding *finding, const struct finding_frame *frame)
{
    const char *text = finding_source_line(finding, frame->file, frame->line);
    return frame->line_digest || !text ? frame->line_digest
                                       : g_str_hash(text + strspn(text, " \t"));
}

bool finding_is_of_go(const struct finding *finding)
{
    FINDING_EACH (thread, thread, finding->threads)
        if (thread->is_goroutine && thread->process == 0)
            return true;
    return false;
}
