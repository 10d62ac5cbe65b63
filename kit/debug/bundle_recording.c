/* Reads what a bundle says of its recording. */
#include "bundle.h"

#include "base/archive.h"

static int32_t as_pid(const json_t *number)
{
    return (int32_t)CLAMP(json_integer_value(number), 0, INT32_MAX);
}

static struct recording *parse_recording(const json_t *trace)
{
    struct recording *recording = recording_new();
    const char *counters = json_string_value(json_object_get(trace, "counters"));
    recording->counters = g_strcmp0(counters, "software") == 0 ? RR_SOFTWARE : RR_HARDWARE;
    recording->failure_pid = as_pid(json_object_get(trace, "failure_pid"));
    const json_t *pids = json_object_get(trace, "intervention_pids");
    for (size_t i = 0; i < json_array_size(pids); i++)
        g_array_append_vals(recording->intervention_pids,
                            (int32_t[]){as_pid(json_array_get(pids, i))}, 1);
    const char *path = NULL;
    json_t *name = NULL;
    json_object_foreach(json_object_get(trace, "copies"), path,
                        name) if (json_is_string(name) &&
                                  g_hash_table_size(recording->copies) < ARCHIVE_MAX_MEMBERS)
        g_hash_table_insert(recording->copies, g_strdup(path), g_strdup(json_string_value(name)));
    return recording;
}

bool bundle_find_recording(const struct finding *finding, struct recording **recording,
                           GError **error)
{
    json_auto_t *manifest = NULL;
    *recording = NULL;
    if (!bundle_read_manifest(finding, &manifest, error))
        return false;
    const json_t *trace = json_object_get(manifest, "trace");
    if (json_is_object(trace))
        *recording = parse_recording(trace);
    return true;
}
