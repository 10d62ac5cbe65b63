/* One method's code, and how instructions are put into it. Everything is in the scratch area. */
#ifndef JOSTLE_METHOD_H
#define JOSTLE_METHOD_H

#include "bytecode.h"

/* What is put around one instruction. Neither part may branch, and both must leave the operand
 * stack and the method's own locals as they found them, so that its stack maps stay true. */
struct insertion {
    struct writer before; /* branches to the instruction lead here */
    struct writer after;  /* runs under the exception handlers of the next instruction */
};

struct method {
    struct pool *pool;
    uint32_t access;
    const char *name;
    const char *type;

    uint32_t max_stack;
    uint32_t max_locals;
    const uint8_t *code;
    uint32_t length;
    struct reader handlers;
    uint32_t attribute_count;
    struct reader attributes;

    struct insertion **insertions; /* by pc; NULL for none */
    uint32_t added_locals;
    /* For a synchronized method that is to take its monitor by instructions: what runs first, and
     * what runs when an exception leaves it, up to the throw. */
    struct writer entry;
    struct writer unwinding;
    uint32_t guarded_entry;  /* how much of `entry` runs before the monitor is held */
    uint32_t unguarded_exit; /* how much before each return runs after it has been given up */
};

/* Reads the content of a Code attribute into a method that has its first four fields. False if it
 * is malformed. */
bool method_read(struct method *method, struct reader content);

struct insertion *method_insertion(struct method *method, uint32_t pc);

/* Whether local 0 holds `this` from the method's start to its end. */
bool method_keeps_this(const struct method *method);

/* Writes the content of the new Code attribute. False if it outgrows one of the JVM's limits.
 * `has_stack_maps` is whether the class's version calls for them. */
bool method_write(const struct method *method, uint32_t this_class, bool has_stack_maps,
                  struct writer *content);

#endif
