#include "stacks.h"

#include "loading.h"
#include "objects.h"

#include <string.h>

enum { FRAME_BUCKETS = 4096, LONGEST_FUNCTION = 200, MOST_JAVA_FRAMES = 64 };

struct frame_text {
    struct java_frame frame;
    const char *path; /* NULL for a frame that Java's own traces leave out */
    const char *function;
    int line;
    struct frame_text *next;
};

static struct frame_text **known_frames;

static int line_of(struct java_frame frame)
{
    int count = 0, line = 0;
    int64_t best = 0;
    struct java_line *lines = NULL;
    jvmti_lines(jvmti, frame.method, &count, &lines);
    for (int i = 0; i < count; i++) {
        if (lines[i].start <= frame.location && lines[i].start >= best) {
            best = lines[i].start;
            line = lines[i].number;
        }
    }
    jvmti_free(jvmti, lines);
    return line;
}

/* A path is that of the source below its root, as in "shop/Cart.java". */
static void describe(struct java_env *env, struct frame_text *text)
{
    char class_name[LONGEST_CLASS_NAME], path[LONGEST_CLASS_NAME], function[LONGEST_FUNCTION];
    jobject class = NULL, loader = NULL;
    char *method = NULL, *file = NULL;
    if (jvmti_method_class(jvmti, text->frame.method, &class) != 0)
        return;
    java_class_name(class, class_name);
    const bool is_hidden = strchr(class_name, '.') || strcmp(class_name, HOOK_CLASS) == 0;
    if (!is_hidden && jvmti_method_name(jvmti, text->frame.method, &method, NULL, NULL) == 0) {
        jvmti_source_file(jvmti, class, &file);
        jvmti_class_loader(jvmti, class, &loader);
        const enum code_owner owner = loading_owner(env, class_name, loader);
        char *last = strrchr(class_name, '/') ? strrchr(class_name, '/') + 1 : class_name;
        jostle_format(function, sizeof function, "%s.%s", last, method);
        if (file)
            *last = '\0';
        jostle_format(path, sizeof path, "%s%s%s",
                      owner == CODE_OF_JDK      ? "<jdk>/"
                      : owner == CODE_OF_RUNNER ? "<runner>/"
                                                : "",
                      class_name, file ? file : ".class");
        text->path = lasting_text(path);
        text->function = lasting_text(function);
        text->line = line_of(text->frame);
    }
    jvmti_free(jvmti, method);
    jvmti_free(jvmti, file);
    jni_delete_local(env, loader);
    jni_delete_local(env, class);
}

static const struct frame_text *text_of(struct java_env *env, struct java_frame frame)
{
    if (!known_frames)
        known_frames = lasting_zeros(FRAME_BUCKETS * sizeof(void *));
    struct frame_text **bucket =
        &known_frames[((uintptr_t)frame.method / sizeof(void *) * 31 + (uint64_t)frame.location) %
                      FRAME_BUCKETS];
    for (const struct frame_text *text = *bucket; text; text = text->next)
        if (text->frame.method == frame.method && text->frame.location == frame.location)
            return text;
    struct frame_text text = {.frame = frame};
    describe(env, &text);
    text.next = *bucket;
    return *bucket = lasting_copy(&text, sizeof text);
}

static void take_name(struct java_env *env, struct java_thread *self)
{
    struct java_thread_info info = {0};
    if (jvmti_thread_info(jvmti, NULL, &info) != 0)
        return;
    jostle_format(self->name, sizeof self->name, "Java thread \"%s\"", info.name);
    jostle_name_thread(strcmp(info.name, "main") == 0 ? "Java main" : info.name);
    jvmti_free(jvmti, info.name);
    jni_delete_local(env, info.group);
    jni_delete_local(env, info.loader);
}

uint32_t java_stack_take(struct java_env *env, struct java_thread *self)
{
    if (!jostle_traced() && !jostle_script_wanted())
        return 0;
    struct java_frame frames[MOST_JAVA_FRAMES];
    int count = 0;
    jostle_set_duty(JOSTLE_UNSEEN);
    if (!self->name[0])
        take_name(env, self);
    jvmti_stack(jvmti, NULL, 0, MOST_JAVA_FRAMES, frames, &count);
    self->stack = NULL;
    for (int i = count; i-- > 0;) {
        const struct frame_text *text = text_of(env, frames[i]);
        if (text->path)
            self->stack = call_stack_push(self->stack, text->path, text->line, text->function);
    }
    jostle_set_duty(self->duty);
    return call_stack_frame(self->stack);
}
