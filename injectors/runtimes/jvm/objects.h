/* What the adapter knows of Java objects and their classes. For the thread that has the turn. */
#ifndef JOSTLE_JVM_OBJECTS_H
#define JOSTLE_JVM_OBJECTS_H

#include "interface.h"

/* By the nearest of its superclasses that is the JDK's. */
enum class_role {
    CLASS_OTHER, /* its own code has the points, or it never changes */
    CLASS_THREAD,
    CLASS_LOCK,
    CLASS_READ_LOCK,
    CLASS_CONDITION,
    CLASS_THREAD_SAFE,
    CLASS_PLAIN /* a collection, a formatter or the like that has no lock */
};

struct java_class {
    const char *name; /* without its package */
    enum class_role role;
    jmember whole;  /* the field that leads from a view to its collection, or to a lock's state */
    bool is_opened; /* see loading_open */
};

/* A number, not 0, that stays with the object when the collector moves it. 0 for null. */
uint64_t java_identity(jobject object);

/* Of an object that is not null. It lasts. */
struct java_class *java_class_of(struct java_env *env, jobject object);

/* The identity of the object that this one is a view of, or else its own. */
uint64_t java_whole(struct java_env *env, jobject object);

/* Any thread, when the collector has paused the program. */
void java_objects_moved(void);

/* Writes the class's name as a class file has it, cutting it to fit. */
enum { LONGEST_CLASS_NAME = 400 };
void java_class_name(jobject class, char name[LONGEST_CLASS_NAME]);

/* One of the fields that the class itself declares, or NULL. Unlike JNI, it throws nothing. */
jmember java_field(jobject class, const char *name);

#endif
