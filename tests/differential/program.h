/* A program of the differential tester, and what running it showed. Both are plain data, which the
 * tester and the interpreter exchange as arrays in files. docs/differential.md has the method. */
#ifndef DIFFERENTIAL_PROGRAM_H
#define DIFFERENTIAL_PROGRAM_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define COUNT_OF(array) (sizeof(array) / sizeof(array)[0])

enum { MAX_ACTORS = 3, MAX_STEPS = 32, MAX_ARGUMENTS = 3 };

/* An actor is a thread that makes the calls that it is given. */
struct step {
    uint16_t call; /* see call_at */
    uint16_t actor;
    int32_t arguments[MAX_ARGUMENTS];
};

/* How the kernel is to treat an actor that races with another. */
enum urgency { URGENCY_NORMAL, URGENCY_PATIENT, URGENCY_LAST, URGENCIES };

/* Where an actor on Linux lets the others run, as they would on a second processor. All but the
 * first include PAUSES_RECEIVING. */
enum pauses {
    PAUSES_NONE,
    PAUSES_RECEIVING, /* in a handler, after signal-child, and between the messages of a recvmmsg */
    PAUSES_SENDING,   /* between those of a sendmmsg */
    PAUSES_AWAITING,  /* a recvmmsg goes on only when a message comes that was not yet there */
    PAUSES_SHUTTING,  /* after a TCP shutdown, until the peer has acknowledged it */
    PAUSE_KINDS
};

struct program {
    uint8_t actor_count;
    uint8_t step_count;
    /* Under jostle, leave the actors as they are at the end, so that it must report a deadlock. */
    bool hangs;
    uint8_t pauses;
    /* Numbered from 0, in order. Process 0 is the parent of the others, and the first actor of
     * each is its main thread. */
    uint8_t process[MAX_ACTORS];
    uint8_t urgency[MAX_ACTORS];
    /* For a step that blocks: if not 0, the later step after which it is really made. No program
     * can tell that from a thread that is slow to enter its call. */
    uint8_t late_until[MAX_STEPS];
    struct step steps[MAX_STEPS];
};

enum actor_state {
    ACTOR_IDLE,
    ACTOR_ABSENT, /* it did not take its step, being stopped or dead */
    ACTOR_BLOCKED,
    ACTOR_RETURNED
};

/* What became of one actor during one step. It has no padding, so memcmp compares two. */
struct outcome {
    uint8_t state;
    uint8_t step;     /* the one that it is blocked in, or has returned from */
    uint8_t handlers; /* how many ran on it */
    uint8_t signal;   /* the highest of those */
    int32_t code;     /* that signal's si_code */
    int32_t result;   /* or minus errno */
    int32_t detail;   /* whatever else the call gave back */
};

struct row {
    uint32_t taken; /* 0 for a step that was left out, as its actor was still blocked */
    struct outcome actors[MAX_ACTORS];
};

struct trace {
    /* One for each step, and one for what happens when the program is left alone afterwards. */
    struct row rows[MAX_STEPS + 1];
    uint32_t complete;
};

/* A System V object that the interpreter has made or removed. It lists these in a file, so that the
 * tester can remove what a run that hung or was killed has left. */
struct ipc_note {
    int32_t id;
    uint8_t is_queue;
    uint8_t exists;
};

#endif
