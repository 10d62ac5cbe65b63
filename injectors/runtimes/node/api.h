/* The functions of Node-API and of V8 that the adapter calls. They are found by name in the running
 * program, so jostle builds without Node's headers. */
#ifndef JOSTLE_NODE_API_H
#define JOSTLE_NODE_API_H

#include "../common/call_stack.h"

typedef struct node_env *napi_env;
typedef struct node_value *napi_value; /* the same as V8's Local and MaybeLocal */
typedef napi_value napi_callback(napi_env env, void *info);

struct napi_module {
    int version;
    unsigned flags;
    const char *file;
    napi_value (*start)(napi_env env, napi_value exports);
    const char *name;
    void *unused[5];
};

enum { NAPI_WRITABLE = 1, NAPI_CONFIGURABLE = 4 };

struct napi_property {
    const char *name;
    void *key_and_accessors[4];
    napi_value value;
    int attributes;
    void *data;
};

struct v8_location {
    int line; /* from 0 */
    int column;
};

/* Those of Node-API return 0 for success. */
#define NODE_FUNCTIONS(X)                                                                          \
    X(void, napi_module_register, "", struct napi_module *)                                        \
    X(int, napi_get_global, "", napi_env, napi_value *)                                            \
    X(int, napi_get_named_property, "", napi_env, napi_value, const char *, napi_value *)          \
    X(int, napi_define_properties, "", napi_env, napi_value, size_t, const struct napi_property *) \
    X(int, napi_typeof, "", napi_env, napi_value, int *)                                           \
    X(int, napi_create_function, "", napi_env, const char *, size_t, napi_callback *, void *,      \
      napi_value *)                                                                                \
    X(int, napi_create_reference, "", napi_env, napi_value, uint32_t, void **)                     \
    X(int, napi_delete_reference, "", napi_env, void *)                                            \
    X(int, napi_get_reference_value, "", napi_env, void *, napi_value *)                           \
    X(int, napi_get_cb_info, "", napi_env, void *, size_t *, napi_value *, napi_value *, void **)  \
    X(int, napi_call_function, "", napi_env, napi_value, napi_value, size_t, const napi_value *,   \
      napi_value *)                                                                                \
    X(int, napi_get_typedarray_info, "", napi_env, napi_value, int *, size_t *, void **,           \
      napi_value *, size_t *)                                                                      \
    X(int, napi_get_value_uint32, "", napi_env, napi_value, uint32_t *)                            \
    X(int, napi_get_value_string_utf8, "", napi_env, napi_value, char *, size_t, size_t *)         \
    X(int, napi_open_handle_scope, "", napi_env, void **)                                          \
    X(int, napi_close_handle_scope, "", napi_env, void *)                                          \
    X(int, napi_add_env_cleanup_hook, "", napi_env, void (*)(void *), void *)                      \
    X(void *, isolate, "_ZN2v87Isolate10GetCurrentEv", void)                                       \
    X(napi_value, context, "_ZN2v87Isolate17GetCurrentContextEv", void *)                          \
    X(napi_value, new_string, "_ZN2v86String11NewFromUtf8EPNS_7IsolateEPKcNS_13NewStringTypeEi",   \
      void *, const char *, int, int)                                                              \
    X(void *, compile,                                                                             \
      "_ZN2v86Script7CompileENS_5LocalINS_7ContextEEENS1_INS_6StringEEEPNS_12ScriptOriginE",       \
      napi_value, napi_value, void *)                                                              \
    X(napi_value, run, "_ZN2v86Script3RunENS_5LocalINS_7ContextEEE", void *, napi_value)           \
    X(void *, current_stack,                                                                       \
      "_ZN2v810StackTrace17CurrentStackTraceEPNS_7IsolateEiNS0_17StackTraceOptionsE", void *, int, \
      int)                                                                                         \
    X(int, frame_count, "_ZNK2v810StackTrace13GetFrameCountEv", void *)                            \
    X(void *, frame, "_ZNK2v810StackTrace8GetFrameEPNS_7IsolateEj", void *, void *, uint32_t)      \
    X(struct v8_location, location, "_ZNK2v810StackFrame11GetLocationEv", void *)                  \
    X(napi_value, script_name, "_ZNK2v810StackFrame13GetScriptNameEv", void *)                     \
    X(napi_value, function_name, "_ZNK2v810StackFrame15GetFunctionNameEv", void *)

extern struct node_api {
#define X(result, name, symbol, ...) result (*name)(__VA_ARGS__);
    NODE_FUNCTIONS(X)
#undef X
} node_api;

/* False if this release of Node lacks one of them. */
bool node_api_bind(void);

/* What the adapter keeps for the calling thread. */
struct node_thread {
    napi_env env;                   /* if the thread runs JavaScript */
    bool is_searched;               /* it is past Node's own start-up */
    const struct call_stack *doing; /* the JavaScript call that it is in, or that it works for */
    struct atomics_state *atomics;
};

struct node_thread *node_self(void);

/* From now on, the calling thread takes choices. */
void node_start_searching(void);

/* Makes a pass inconclusive. */
void node_doubt(const char *why);

/* The JavaScript that the calling thread is in. Every run takes it, since it names the site. */
const struct call_stack *node_stack(void);

/* Reports an action at that stack's innermost own line. `part` tells apart those of one line. */
void node_act(struct jostle_action *action, const struct call_stack *stack, uint64_t part);

#endif
