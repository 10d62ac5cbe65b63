#include "format.h"
#include "base/message.h"
#include "finding.h"
#include "protocol/edition.h"
#include "schema.h"

#include <inttypes.h>

/* Roughly what Jansson allocates, so that a file can be refused before it is parsed. */
enum { OBJECT_COST = 256, ARRAY_COST = 128, KEY_COST = 96, VALUE_COST = 64 };
enum { MAX_PARSING_COST = 768 << 20 };

enum {
    COLUMN_STEP,
    COLUMN_TIME,
    COLUMN_THREAD,
    COLUMN_LOCATION,
    COLUMN_OPERATION,
    COLUMN_ASPECT,
    COLUMN_OBJECT,
    COLUMN_OCCURRENCE,
    COLUMN_WAKER,
    COLUMN_COUNT
};

static bool check_shape(const char *text, size_t size, GError **error)
{
    size_t cost = 0;
    long depth = 0;
    bool quoted = false;
    for (size_t i = 0; i < size; i++) {
        const char c = text[i];
        if (c == '"')
            quoted = !quoted;
        else if (quoted)
            i += c == '\\';
        else if (c == ',' || c == ':')
            cost += c == ',' ? VALUE_COST : KEY_COST;
        else if (c == '}' || c == ']')
            depth--;
        else if (c == '{' || c == '[') {
            cost += c == '{' ? OBJECT_COST : ARRAY_COST;
            depth++;
        }
        if (depth > FINDING_MAX_DEPTH)
            return fail(error, "it is nested more than %d deep", FINDING_MAX_DEPTH);
        if (cost > MAX_PARSING_COST)
            return fail(error, "it holds more values than fit in %d MiB", MAX_PARSING_COST >> 20);
    }
    return true;
}

static bool check_heading(json_t *json, const char *format, GError **error)
{
    const double version = json_number_value(json_object_get(json, "version"));
    if (g_strcmp0(json_string_value(json_object_get(json, "format")), format) != 0 || version < 1)
        return fail(error, "it does not start with \"format\": \"%s\" and a version", format);
    if (version > FINDING_VERSION)
        return fail(error, "it has format version %g, which needs a newer jostle", version);
    return true;
}

static json_t *parse(const char *text, size_t size, const char *format, GError **error)
{
    static const char byte_order_mark[3] = "\xef\xbb\xbf";
    if (size >= sizeof byte_order_mark && !memcmp(text, byte_order_mark, sizeof byte_order_mark)) {
        text += sizeof byte_order_mark;
        size -= sizeof byte_order_mark;
    }
    if (!check_shape(text, size, error))
        return NULL;
    json_error_t problem;
    json_auto_t *json = json_loadb(size ? text : "", size, JSON_REJECT_DUPLICATES, &problem);
    if (!json) {
        fail(error, "line %d is %s", problem.line,
             json_error_code(&problem) == json_error_premature_end_of_input ? "cut short"
                                                                            : "not valid JSON");
        return NULL;
    }
    return check_heading(json, format, error) ? json_incref(json) : NULL;
}

char *finding_to_json(const struct finding *finding)
{
    json_auto_t *json = json_pack("{sssi}", "format", "jostle-finding", "version", FINDING_VERSION);
    json_object_update_new(json, schema_write(finding, finding_fields));
    g_autofree char *text = json_dumps(json, JSON_INDENT(1) | JSON_REAL_PRECISION(6));
    return g_strconcat(text, "\n", NULL);
}

static bool has_injector(const struct target *target, const char *name)
{
    for (guint i = 0; i < target->injectors->len; i++)
        if (g_strcmp0(g_array_index(target->injectors, struct injector_use, i).name, name) == 0)
            return true;
    return false;
}

static bool check_place(const struct finding *finding, const struct finding_place *place,
                        GError **error)
{
    if (place->address != site_address(place->address))
        return fail(error, "the schedule has an address that no module can have");
    if (place->aspect == ASPECT_INJECTOR && !has_injector(finding->target, place->injector))
        return fail(error, "the schedule uses an injector that \"injectors\" does not list");
    return true;
}

static bool check_meaning(const struct finding *finding, GError **error)
{
    if (finding->failure.kind == FAILURE_NONE)
        return fail(error, "it records no failure");
    if (!finding->target->argv[0])
        return fail(error, "its \"command\" is empty");
    if (finding->target->edition > LATEST_EDITION)
        return fail(error, "it has edition %u, which needs a newer jostle",
                    finding->target->edition);
    if (finding->target->cpus == 0)
        return fail(error, "its \"cpus\" is 0");
    if (finding->schedule->len > MAX_INTERVENTIONS || finding->modules->len > MAX_LOADED_MODULES ||
        finding->threads->len > MAX_THREADS)
        return fail(error, "it has more interventions, modules or threads than a run can");
    FINDING_EACH (variable, variable, finding->environment)
        if (!*variable->name || strchr(variable->name, '='))
            return fail(error, "its \"environment\" has a name that no variable can have");
    FINDING_EACH (intervention, intervention, finding->schedule)
        if (!check_place(finding, &intervention->at, error) ||
            !check_place(finding, &intervention->until, error))
            return false;
    return true;
}

/* Version 2 told its editions apart by flags. */
static void migrate_edition(json_t *target)
{
    if (json_is_true(json_object_get(target, "hears_actions")))
        json_object_set_new(target, "edition", json_integer(SINCE_ACTIONS));
    else if (json_is_true(json_object_get(target, "skips_waiting")))
        json_object_set_new(target, "edition", json_integer(SINCE_SKIPPED_WAITS));
}

struct finding *finding_from_json(const char *text, size_t size, GError **error)
{
    json_auto_t *json = parse(text, size, "jostle-finding", error);
    g_autoptr(finding_t) finding = finding_new();
    migrate_edition(json_object_get(json, "target"));
    if (!json || !schema_read(finding, finding_fields, json, error) ||
        !schema_check_indexes(finding, error) || !check_meaning(finding, error))
        return NULL;
    return g_steal_pointer(&finding);
}

static void append_names(GString *text, const char *key, const char *(*name)(uint32_t))
{
    g_string_append_printf(text, "\"%s\":[", key);
    for (uint32_t i = 0; name(i); i++)
        g_string_append_printf(text, "%s\"%s\"", i ? "," : "", name(i));
    g_string_append(text, "],\n");
}

/* Written directly: a tree of a million JSON values would cost more than the run did. */
char *timeline_to_json(const struct finding *finding)
{
    GString *text = g_string_new(NULL);
    g_string_printf(text,
                    "{\"format\":\"jostle-timeline\",\"version\":%d,\"stamp\":\"0x%" PRIx64 "\",\n",
                    FINDING_VERSION, finding->stamp);
    append_names(text, "operations", finding_operation_name);
    append_names(text, "aspects", finding_aspect_name);
    g_string_append(text, "\"columns\":[\"step\",\"time_ns\",\"thread\",\"location\","
                          "\"operation\",\"aspect\",\"object\",\"occurrence\",\"waker\"],\n"
                          "\"events\":[");
    const char *separator = "";
    FINDING_EACH (event, event, finding->events) {
        char row[192];
        snprintf(row, sizeof row, "%s\n[%" PRIu64 ",%" PRIu64 ",%u,%u,%u,%u,%d,%u,%" PRId64 "]",
                 separator, event->step, MIN(event->time, (uint64_t)INT64_MAX), event->thread,
                 event->location, event->operation, event->aspect, (int32_t)event->object,
                 event->occurrence, (int64_t)event->waker);
        g_string_append(text, row);
        separator = ",";
    }
    g_string_append(text, "\n]}\n");
    return g_string_free(text, false);
}

/* This release's value for each name in the file's list; 0 for a name that it does not know. */
static GArray *translate_names(json_t *names, const char *(*name)(uint32_t))
{
    GArray *values = g_array_new(false, true, sizeof(uint16_t));
    g_array_set_size(values, (guint)json_array_size(names));
    for (guint i = 0; i < values->len; i++)
        for (uint16_t value = 0; name(value); value++)
            if (g_strcmp0(name(value), json_string_value(json_array_get(names, i))) == 0)
                g_array_index(values, uint16_t, i) = value;
    return values;
}

static bool read_event(struct finding *finding, json_t *row, const GArray *operations,
                       const GArray *aspects)
{
    const double limits[COLUMN_COUNT] = {
        [COLUMN_STEP] = 0x1p53,
        [COLUMN_TIME] = 0x1.1p63,
        [COLUMN_THREAD] = finding->threads->len,
        [COLUMN_LOCATION] = finding->locations->len,
        [COLUMN_OPERATION] = operations->len,
        [COLUMN_ASPECT] = aspects->len,
        [COLUMN_OBJECT] = finding->objects->len,
        [COLUMN_OCCURRENCE] = 0x1p32,
        [COLUMN_WAKER] = 0x1p53,
    };
    uint64_t cells[COLUMN_COUNT];
    for (size_t i = 0; i < COLUMN_COUNT; i++) {
        json_t *cell = json_array_get(row, i);
        const double value = json_number_value(cell);
        if (value == -1 && (i == COLUMN_OBJECT || i == COLUMN_WAKER))
            cells[i] = STEP_NONE;
        else if (json_is_number(cell) && value >= 0 && value < limits[i])
            cells[i] = (uint64_t)value;
        else
            return false;
    }
    const struct finding_event event = {
        .step = cells[COLUMN_STEP],
        .time = cells[COLUMN_TIME],
        .waker = cells[COLUMN_WAKER],
        .thread = (uint32_t)cells[COLUMN_THREAD],
        .location = (uint32_t)cells[COLUMN_LOCATION],
        .object = (uint32_t)cells[COLUMN_OBJECT],
        .occurrence = (uint32_t)cells[COLUMN_OCCURRENCE],
        .operation = g_array_index(operations, uint16_t, cells[COLUMN_OPERATION]),
        .aspect = g_array_index(aspects, uint16_t, cells[COLUMN_ASPECT]),
    };
    if (finding_event_index(finding, event.step) != finding->events->len)
        return false;
    g_array_append_val(finding->events, event);
    return true;
}

bool timeline_from_json(struct finding *finding, const char *text, size_t size, GError **error)
{
    g_array_set_size(finding->events, 0);
    json_auto_t *json = parse(text, size, "jostle-timeline", error);
    if (!json)
        return false;
    g_autofree char *stamp = g_strdup_printf("0x%" PRIx64, finding->stamp);
    if (g_strcmp0(json_string_value(json_object_get(json, "stamp")), stamp) != 0)
        return true;
    g_autoptr(GArray) operations =
        translate_names(json_object_get(json, "operations"), finding_operation_name);
    g_autoptr(GArray) aspects =
        translate_names(json_object_get(json, "aspects"), finding_aspect_name);
    json_t *rows = json_object_get(json, "events");
    for (size_t i = 0; i < json_array_size(rows); i++)
        if (!read_event(finding, json_array_get(rows, i), operations, aspects)) {
            g_array_set_size(finding->events, 0);
            return fail(error, "event %zu does not fit the finding", i + 1);
        }
    return true;
}
