/* The calls that a step can make. Each file in this folder has a table of them, which gives the
 * words that their arguments can be. The tester reads the tables; the interpreter makes the calls.
 */
#ifndef DIFFERENTIAL_CALL_H
#define DIFFERENTIAL_CALL_H

#include "differential/program.h"

/* What a program is about. The interpreter sets up only the topics that a program's steps name. */
enum topic {
    TOPIC_PIPE = 1 << 0,
    TOPIC_FIFO = 1 << 1,
    TOPIC_STREAM = 1 << 2,
    TOPIC_PACKET = 1 << 3,
    TOPIC_DATAGRAM = 1 << 4,
    TOPIC_MAILBOX = 1 << 5,
    TOPIC_LISTENER = 1 << 6,
    TOPIC_TCP = 1 << 7,
    TOPIC_TCP_LISTENER = 1 << 8,
    TOPIC_UDP = 1 << 9,
    TOPIC_EVENT = 1 << 10,
    TOPIC_TIMERFD = 1 << 11,
    TOPIC_SIGNALFD = 1 << 12,
    TOPIC_INOTIFY = 1 << 13,
    TOPIC_POSIX_QUEUE = 1 << 14,
    TOPIC_FILE_LOCK = 1 << 15,
    TOPIC_SEMAPHORE_SET = 1 << 16,
    TOPIC_MESSAGE_QUEUE = 1 << 17,
    TOPIC_FUTEX = 1 << 18,
    TOPIC_PI_FUTEX = 1 << 19,
    TOPIC_MUTEX = 1 << 20,
    TOPIC_CONDITION = 1 << 21,
    TOPIC_TIMER = 1 << 22,
    TOPIC_POLL = 1 << 23,
    TOPIC_EPOLL = 1 << 24,
    TOPIC_SPLICE = 1 << 25,
    TOPIC_SIGNAL = 1 << 26,
    TOPIC_LIFE = 1 << 27, /* ending, stopping and waiting for threads and children */
    TOPIC_THIRD_ACTOR = 1 << 28,
    TOPIC_SOON = 1 << 29, /* a time that passes before the next step */
    TOPIC_HOUR = 1 << 30  /* a time that no program lives to see */
};

struct word {
    const char *name;
    int32_t value;
    uint32_t topics;
    uint32_t traits;
};

/* The words that have all of `traits`. One that is listed twice is chosen twice as often. */
struct domain {
    const struct word *words;
    size_t count;
    uint32_t traits;
};

#define DOMAIN(words)             \
    {                             \
        words, COUNT_OF(words), 0 \
    }
#define WORD(text, number)                \
    {                                     \
        .name = (text), .value = (number) \
    }
#define NAMED(constant)                        \
    {                                          \
        .name = #constant, .value = (constant) \
    }

/* Calls that wait for the same kind of thing, which only one of them may get. */
enum rivalry {
    NEVER_WAITS,
    WAITS_ALONE, /* it takes nothing from another waiter, or Linux serves them in order */
    WAITS_FOR_INPUT,
    WAITS_FOR_ROOM,
    WAITS_FOR_EVENTS,
    WAITS_FOR_LOCK,
    WAITS_FOR_SIGNAL,
    WAITS_FOR_CHILD
};

struct call {
    const char *name;
    /* Runs on an actor. Returns -1 with errno set, or a result that is the same in every run. */
    long (*make)(const int32_t arguments[MAX_ARGUMENTS]);
    uint8_t weight;
    uint8_t rivalry;
    uint32_t topics;
    struct domain arguments[MAX_ARGUMENTS];
};

/* Each ends with a call that has no name. */
extern const struct call transfer_calls[], socket_calls[], polling_calls[], timer_calls[],
    futex_calls[], pthread_calls[], signal_calls[], life_calls[], lock_calls[], ipc_calls[];

/* All the tables as one. NULL past the end. */
const struct call *call_at(size_t index);

size_t call_argument_count(const struct call *call);
bool domain_has(const struct domain *domain, const struct word *word);

/* The word for one of a step's arguments. */
const struct word *step_word(const struct step *step, size_t argument);

uint32_t step_topics(const struct step *step);
uint32_t program_topics(const struct program *program);

#endif
