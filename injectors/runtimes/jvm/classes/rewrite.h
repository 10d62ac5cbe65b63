/* Gives a class the calls of the hooks that make its preemption points. Nothing is added that
 * reflection can see. One class at a time; see class_file.h. */
#ifndef JOSTLE_REWRITE_H
#define JOSTLE_REWRITE_H

#include "class_file.h"

enum rewriting {
    REWRITE_NOTHING,
    REWRITE_ALL,     /* the application and its libraries */
    REWRITE_INSIDES, /* only accesses, which count while the application calls the class */
    REWRITE_WAITS    /* only where a thread parks, or dies of an exception */
};

struct rewritten {
    struct writer class; /* empty if nothing has changed */
    /* A method that the JVM's limits left without some of its points, or NULL. */
    const char *short_method;
};

struct rewritten rewrite_class(const uint8_t *bytes, size_t size, enum rewriting rewriting);

/* A synchronized method loses that modifier, and takes its monitor by instructions, so that a
 * thread can be stopped before it has it. This tells which have, for putting it back in reflection.
 * `class` is as in a class file; a `name` of NULL asks for any of its methods. */
bool rewrite_was_synchronized(const char *class, const char *name, const char *type);

#endif
