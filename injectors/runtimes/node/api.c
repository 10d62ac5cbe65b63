#include "api.h"

#include "../common/lasting.h"

#include <string.h>

enum {
    /* Enough to get out of Node's own modules and a promise library. */
    MOST_FRAMES = 16,
    /* v8::StackTrace::kOverview: the line, the column, the script and the function. */
    FRAME_DETAILS = 0xf,
    LONGEST_PATH = 1024,
    LONGEST_FUNCTION = 120
};

struct node_api node_api;

static __thread struct node_thread self;

bool node_api_bind(void)
{
    bool has_all = true;
#define X(result, name, symbol, ...)                                                      \
    node_api.name = (__typeof__(node_api.name))jostle_exported(*symbol ? symbol : #name); \
    has_all &= node_api.name != NULL;
    NODE_FUNCTIONS(X)
#undef X
    return has_all;
}

struct node_thread *node_self(void)
{
    return &self;
}

void node_start_searching(void)
{
    if (!self.is_searched)
        jostle_set_duty(JOSTLE_APPLICATION);
    self.is_searched = true;
}

void node_doubt(const char *why)
{
    jostle_note(JOSTLE_DOUBT, why, strlen(why));
}

static void read_text(napi_value value, char *text, size_t size, const char *otherwise)
{
    if (!value || node_api.napi_get_value_string_utf8(self.env, value, text, size, NULL) != 0 ||
        !*text)
        jostle_format(text, size, "%s", otherwise);
}

static const struct call_stack *push_frame(const struct call_stack *caller, void *frame)
{
    static const char built_in[] = "node:", library[] = "<node>/", url[] = "file://";
    char room[LONGEST_PATH], function[LONGEST_FUNCTION];
    char *path = room + sizeof library;
    read_text(node_api.script_name(frame), path, sizeof room - sizeof library, "[eval]");
    read_text(node_api.function_name(frame), function, sizeof function, "<anonymous>");
    if (strncmp(path, url, strlen(url)) == 0) {
        path += strlen(url);
    } else if (strncmp(path, built_in, strlen(built_in)) == 0) {
        path -= strlen(library) - strlen(built_in);
        memcpy(path, library, sizeof library - 1);
    }
    return call_stack_push(caller, path, node_api.location(frame).line + 1, function);
}

const struct call_stack *node_stack(void)
{
    void *scope = NULL;
    if (!self.env || node_api.napi_open_handle_scope(self.env, &scope) != 0)
        return NULL;
    void *isolate = node_api.isolate();
    void *trace = node_api.current_stack(isolate, MOST_FRAMES, FRAME_DETAILS);
    const struct call_stack *stack = NULL;
    for (int i = trace ? node_api.frame_count(trace) : 0; i-- > 0;)
        stack = push_frame(stack, node_api.frame(trace, isolate, (uint32_t)i));
    node_api.napi_close_handle_scope(self.env, scope);
    return stack;
}

void node_act(struct jostle_action *action, const struct call_stack *stack, uint64_t part)
{
    const struct call_stack *own = call_stack_own(stack) ? call_stack_own(stack) : stack;
    const char *slash = own ? strrchr(own->path, '/') : NULL;
    action->place =
        own ? hash_text(part << 32 | (uint32_t)own->line, slash ? slash : own->path) : part;
    action->frame = call_stack_frame(own);
    self.doing = stack;
    if (jostle_act(action))
        call_stack_note(stack, "JavaScript", JOSTLE_INJECTION);
}
