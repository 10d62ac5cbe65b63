/* The JSON trace format that ui.perfetto.dev opens. One step is drawn as one microsecond, because
 * in virtual time most steps take none; each slice carries its virtual time. */
#include "base/quote.h"
#include "finding/words.h"
#include "report.h"

struct trace {
    GString *out;
    const struct finding *finding;
    json_int_t first_id; /* keeps the processes, threads and flows of several findings apart */
    bool started;
};

/* Takes `record`. */
static void emit(struct trace *trace, const char *phase, uint32_t thread, uint64_t step,
                 json_t *record)
{
    const uint32_t process =
        thread == INDEX_NONE ? 0 : FINDING_ITEM(trace->finding->threads, thread, thread)->process;
    json_object_update_new(record,
                           json_pack("{sssIsIsI}", "ph", phase, "pid",
                                     trace->first_id + (process == INDEX_NONE ? 0 : process), "tid",
                                     trace->first_id + (thread == INDEX_NONE ? 0 : thread), "ts",
                                     (json_int_t)step));
    g_autofree char *line = json_dumps(record, JSON_COMPACT);
    g_string_append(trace->out, trace->started ? ",\n" : "\n");
    g_string_append(trace->out, line);
    trace->started = true;
    json_decref(record);
}

static void write_names(struct trace *trace)
{
    const struct finding *finding = trace->finding;
    g_autoptr(GHashTable) named = g_hash_table_new(NULL, NULL);
    for (uint32_t i = 0; i < finding->threads->len; i++) {
        const uint32_t process = FINDING_ITEM(finding->threads, thread, i)->process;
        emit(trace, "M", i, 0,
             json_pack("{sss{so}}", "name", "thread_name", "args", "name",
                       printable_json(thread_words(finding, i))));
        if (process != INDEX_NONE && g_hash_table_add(named, GUINT_TO_POINTER(process)))
            emit(trace, "M", i, 0,
                 json_pack("{sss{so}}", "name", "process_name", "args", "name",
                           printable_json(g_strdup(
                               FINDING_ITEM(finding->processes, process, process)->program))));
    }
}

static void write_event(struct trace *trace, const struct finding_event *event, uint64_t end)
{
    const struct finding *finding = trace->finding;
    emit(trace, "X", event->thread, event->step,
         json_pack("{sosssIs{sosI}}", "name", printable_json(event_words(finding, event)), "cat",
                   operation_name(event->operation), "dur", (json_int_t)(end - event->step), "args",
                   "at", printable_json(location_words(finding, event->location)), "virtual_ns",
                   (json_int_t)event->time));
    const guint index = finding_event_index(finding, event->waker);
    if (index == finding->events->len)
        return;
    const struct finding_event *waker = FINDING_ITEM(finding->events, event, index);
    const json_int_t id = trace->first_id << 32 | event_index(finding, event);
    if (waker->step != event->waker)
        return;
    emit(trace, "s", waker->thread, waker->step,
         json_pack("{sssssI}", "name", "wake", "cat", "wake", "id", id));
    emit(trace, "f", event->thread, event->step,
         json_pack("{sssssIss}", "name", "wake", "cat", "wake", "id", id, "bp", "e"));
}

/* A wait lasts until the thread's next event. */
static void write_events(struct trace *trace)
{
    const struct finding *finding = trace->finding;
    uint64_t *next = g_new0(uint64_t, finding->threads->len + 1);
    uint64_t *ends = g_new0(uint64_t, finding->events->len + 1);
    for (guint i = finding->events->len; i-- > 0;) {
        const struct finding_event *event = FINDING_ITEM(finding->events, event, i);
        const uint64_t resumes = next[event->thread] ? next[event->thread] : finding->steps;
        ends[i] = event_is_wait(event) ? MAX(resumes, event->step + 1) : event->step + 1;
        next[event->thread] = event->step;
    }
    FINDING_EACH (event, event, finding->events)
        write_event(trace, event, ends[event_index(finding, event)]);
    g_free(ends);
    g_free(next);
}

static void write_story(struct trace *trace)
{
    unsigned number = 0;
    FINDING_EACH (sentence, sentence, trace->finding->story)
        emit(trace, "i", sentence->thread, sentence->step,
             json_pack("{sossss}", "name",
                       printable_json(g_strdup_printf("%u. %s", ++number, sentence->text)), "cat",
                       sentence->intervention == INDEX_NONE ? "story" : "intervention", "s",
                       sentence->thread == INDEX_NONE ? "p" : "t"));
}

static void write_perfetto(GString *out, const struct report *report)
{
    struct trace trace = {.out = out, .first_id = 1};
    g_string_append(out, "{\"traceEvents\":[");
    for (size_t i = 0; i < report->count; i++) {
        trace.finding = report->entries[i].finding;
        write_names(&trace);
        write_events(&trace);
        write_story(&trace);
        trace.first_id += MAX(trace.finding->threads->len, trace.finding->processes->len) + 1;
    }
    g_string_append(out, "\n]}\n");
}

REPORT_FORMAT(perfetto) = {.name = "perfetto", .needs_events = true, .write = write_perfetto};
