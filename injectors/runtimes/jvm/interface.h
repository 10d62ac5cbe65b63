/* The parts of JNI and JVMTI that the adapter uses. Their specifications fix the place of each
 * function in its table, so jostle builds without a JDK. Only from a thread that the JVM knows, and
 * as the target's own code. */
#ifndef JOSTLE_JVM_INTERFACE_H
#define JOSTLE_JVM_INTERFACE_H

#include <stdbool.h>
#include <stdint.h>

typedef struct java_object *jobject;
typedef struct java_member *jmember; /* a field's or a method's id */

/* A JavaVM, a JNIEnv or a jvmtiEnv. */
struct java_env {
    void *const *functions;
};

struct java_native {
    const char *name;
    const char *type;
    void *function;
};

struct java_frame {
    jmember method;
    int64_t location;
};

struct java_line {
    int64_t start;
    int32_t number;
};

struct java_thread_info {
    char *name;
    int32_t priority;
    bool is_daemon;
    jobject group;
    jobject loader;
};

struct java_start_arguments {
    int32_t version;
    int32_t count;
    const struct {
        const char *text;
        void *extra;
    } * options;
};

#define JAVA_FUNCTION(result, name, index, parameters, ...)                       \
    static inline result name parameters                                          \
    {                                                                             \
        return ((result(*) parameters)env->functions[index])(env, ##__VA_ARGS__); \
    }
#define JAVA_ENV struct java_env *env

/* clang-format off */
JAVA_FUNCTION(int, vm_get_env, 6, (JAVA_ENV, struct java_env **to, int version), to, version)

JAVA_FUNCTION(jobject, jni_define_class, 5,
              (JAVA_ENV, const char *name, jobject loader, const uint8_t *bytes, int size),
              name, loader, bytes, size)
JAVA_FUNCTION(jobject, jni_find_class, 6, (JAVA_ENV, const char *name), name)
JAVA_FUNCTION(jmember, jni_from_reflected_method, 7, (JAVA_ENV, jobject method), method)
JAVA_FUNCTION(jobject, jni_superclass, 10, (JAVA_ENV, jobject class), class)
JAVA_FUNCTION(void, jni_clear_exception, 17, (JAVA_ENV))
JAVA_FUNCTION(jobject, jni_new_global, 21, (JAVA_ENV, jobject object), object)
JAVA_FUNCTION(void, jni_delete_local, 23, (JAVA_ENV, jobject object), object)
JAVA_FUNCTION(bool, jni_is_same, 24, (JAVA_ENV, jobject a, jobject b), a, b)
JAVA_FUNCTION(jobject, jni_class_of, 31, (JAVA_ENV, jobject object), object)
JAVA_FUNCTION(jmember, jni_method_id, 33,
              (JAVA_ENV, jobject class, const char *name, const char *type), class, name, type)
JAVA_FUNCTION(jobject, jni_call, 36, (JAVA_ENV, jobject object, jmember id, const void *arguments),
              object, id, arguments)
JAVA_FUNCTION(jobject, jni_object_field, 95, (JAVA_ENV, jobject object, jmember id), object, id)
JAVA_FUNCTION(int, jni_int_field, 100, (JAVA_ENV, jobject object, jmember id), object, id)
JAVA_FUNCTION(void, jni_set_int_field, 109, (JAVA_ENV, jobject object, jmember id, int value),
              object, id, value)
JAVA_FUNCTION(jmember, jni_static_field_id, 144,
              (JAVA_ENV, jobject class, const char *name, const char *type), class, name, type)
JAVA_FUNCTION(jobject, jni_static_object_field, 145, (JAVA_ENV, jobject class, jmember id),
              class, id)
JAVA_FUNCTION(void, jni_set_static_object_field, 154,
              (JAVA_ENV, jobject class, jmember id, jobject value), class, id, value)
JAVA_FUNCTION(int, jni_array_length, 171, (JAVA_ENV, jobject array), array)
JAVA_FUNCTION(jobject, jni_element, 173, (JAVA_ENV, jobject array, int index), array, index)
JAVA_FUNCTION(jobject, jni_new_int_array, 179, (JAVA_ENV, int length), length)
JAVA_FUNCTION(void, jni_set_ints, 211,
              (JAVA_ENV, jobject array, int start, int count, const int32_t *values),
              array, start, count, values)
JAVA_FUNCTION(int, jni_register_natives, 215,
              (JAVA_ENV, jobject class, const struct java_native *natives, int count),
              class, natives, count)

/* The specification numbers these from 1. Each returns 0, or an error. */
#define JVMTI_FUNCTION(name, number, ...) JAVA_FUNCTION(int, name, (number) - 1, __VA_ARGS__)

JVMTI_FUNCTION(jvmti_thread_info, 9, (JAVA_ENV, jobject thread, struct java_thread_info *info),
               thread, info)
JVMTI_FUNCTION(jvmti_allocate, 46, (JAVA_ENV, int64_t size, uint8_t **memory), size, memory)
JVMTI_FUNCTION(jvmti_free, 47, (JAVA_ENV, void *memory), memory)
JVMTI_FUNCTION(jvmti_class_signature, 48, (JAVA_ENV, jobject class, char **text, char **generic),
               class, text, generic)
JVMTI_FUNCTION(jvmti_source_file, 50, (JAVA_ENV, jobject class, char **name), class, name)
JVMTI_FUNCTION(jvmti_class_fields, 53, (JAVA_ENV, jobject class, int *count, jmember **fields),
               class, count, fields)
JVMTI_FUNCTION(jvmti_class_loader, 57, (JAVA_ENV, jobject class, jobject *loader), class, loader)
JVMTI_FUNCTION(jvmti_field_name, 60,
               (JAVA_ENV, jobject class, jmember field, char **name, char **type, char **generic),
               class, field, name, type, generic)
JVMTI_FUNCTION(jvmti_method_name, 64,
               (JAVA_ENV, jmember method, char **name, char **type, char **generic),
               method, name, type, generic)
JVMTI_FUNCTION(jvmti_method_class, 65, (JAVA_ENV, jmember method, jobject *class), method, class)
JVMTI_FUNCTION(jvmti_lines, 70, (JAVA_ENV, jmember method, int *count, struct java_line **lines),
               method, count, lines)
JVMTI_FUNCTION(jvmti_loaded_classes, 78, (JAVA_ENV, int *count, jobject **classes), count, classes)
JVMTI_FUNCTION(jvmti_stack, 104,
               (JAVA_ENV, jobject thread, int from, int most, struct java_frame *frames, int *count),
               thread, from, most, frames, count)
JVMTI_FUNCTION(jvmti_tag, 106, (JAVA_ENV, jobject object, uint64_t *tag), object, tag)
JVMTI_FUNCTION(jvmti_set_tag, 107, (JAVA_ENV, jobject object, uint64_t tag), object, tag)
JVMTI_FUNCTION(jvmti_set_callbacks, 122, (JAVA_ENV, void *const *callbacks, int size),
               callbacks, size)
JVMTI_FUNCTION(jvmti_add_capabilities, 142, (JAVA_ENV, const uint64_t bits[2]), bits)
JVMTI_FUNCTION(jvmti_retransform, 152, (JAVA_ENV, int count, const jobject *classes),
               count, classes)
/* clang-format on */

/* For all threads. */
static inline int jvmti_enable_event(struct java_env *env, int event)
{
    return ((int (*)(struct java_env *, int, int, jobject, ...))env->functions[1])(env, 1, event,
                                                                                   (jobject)0);
}

/* The adapter's, once it has attached. */
extern struct java_env *jvmti;

#endif
