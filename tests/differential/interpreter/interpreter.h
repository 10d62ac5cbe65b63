/* The program that runs programs, on the kernel or under jostle. Its first process, the director,
 * hands each step to an actor, waits until nothing moves, and notes what became of every actor. */
#ifndef DIFFERENTIAL_INTERPRETER_H
#define DIFFERENTIAL_INTERPRETER_H

#include "differential/steps/stage.h"

extern bool under_jostle;
extern int traces_file, objects_file;

/* Returns `result`, or ends the process with a message if it is negative. */
long require(long result, const char *action);

/* setup.c. The director makes the stage; its first child then opens the descriptors. `name` is a
 * path that no other living program uses. */
void stage_create(const struct program *program, const char *name);
void stage_open_descriptors(void);
void stage_destroy(void);

/* actors.c. For the director. Actors form a process group, and are ready when this returns. */
void actors_start(void);
void actors_kill(void);

/* stillness.c. For the director. */
void stillness_watch_actors(void);
void stillness_forget_actors(void);

/* Returns once every actor is asleep, stopped or dead. */
void stillness_await(void);

/* director.c. Runs the stage's program. */
void direct(struct trace *trace);

#endif
