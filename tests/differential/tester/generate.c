/* A program keeps to one or two things and a few ways of disturbing them, so that its steps meet.
 */
#include "tester.h"

#include <string.h>

enum { FEWEST_STEPS = 10, LIKELY_STEPS = MAX_STEPS - MAX_ACTORS };

static const uint32_t subjects[] = {
    TOPIC_PIPE,          TOPIC_PIPE,          TOPIC_PIPE | TOPIC_STREAM,
    TOPIC_FIFO,          TOPIC_STREAM,        TOPIC_PACKET,
    TOPIC_DATAGRAM,      TOPIC_MAILBOX,       TOPIC_LISTENER,
    TOPIC_TCP,           TOPIC_TCP_LISTENER,  TOPIC_UDP,
    TOPIC_EVENT,         TOPIC_TIMERFD,       TOPIC_SIGNALFD | TOPIC_SIGNAL,
    TOPIC_POSIX_QUEUE,   TOPIC_FILE_LOCK,     TOPIC_FILE_LOCK,
    TOPIC_SEMAPHORE_SET, TOPIC_MESSAGE_QUEUE, TOPIC_FUTEX,
    TOPIC_FUTEX,         TOPIC_FUTEX,         TOPIC_PI_FUTEX,
    TOPIC_MUTEX,         TOPIC_CONDITION,     TOPIC_TIMER | TOPIC_SIGNAL,
    TOPIC_SIGNAL,        TOPIC_LIFE,          TOPIC_LIFE | TOPIC_SIGNAL,
};

static const struct {
    uint32_t topic;
    int percent;
} additions[] = {
    {TOPIC_POLL, 25},
    {TOPIC_EPOLL, 15},
    {TOPIC_SIGNAL, 20},
    {TOPIC_LIFE, 20},
    {TOPIC_TIMER, 5},
    {TOPIC_SPLICE, 5},
    /* Closing a watch takes the kernel milliseconds, and so may a short timeout. */
    {TOPIC_INOTIFY, 1},
    {TOPIC_SOON, 30},
    {TOPIC_HOUR, 50},
};

/* The process of each actor. Threads are cheaper than processes, and so more common. */
static const char *const casts[] = {"00", "00", "000", "000", "000", "01", "001", "011", "012"};

struct generator {
    GRand *random;
    uint32_t topics;
    /* This actor seldom waits, so that there is usually one left to wake the others. */
    uint16_t waker;
};

static size_t below(struct generator *generator, size_t limit)
{
    return (size_t)g_rand_int_range(generator->random, 0, (gint32)limit);
}

static bool chance(struct generator *generator, int percent)
{
    return below(generator, 100) < (size_t)percent;
}

static bool allows(const struct generator *generator, uint32_t topics)
{
    return !(topics & ~generator->topics);
}

static bool allows_word(const struct generator *generator, const struct domain *domain, size_t i)
{
    return domain_has(domain, &domain->words[i]) && allows(generator, domain->words[i].topics);
}

static bool allows_call(const struct generator *generator, const struct call *call)
{
    bool allowed = allows(generator, call->topics);
    for (size_t i = 0; allowed && i < call_argument_count(call); i++) {
        allowed = false;
        for (size_t word = 0; !allowed && word < call->arguments[i].count; word++)
            allowed = allows_word(generator, &call->arguments[i], word);
    }
    return allowed;
}

/* Each call that the topics allow, as often as its weight. */
static GArray *list_calls(const struct generator *generator)
{
    GArray *calls = g_array_new(false, false, sizeof(uint16_t));
    const struct call *call;
    for (uint16_t index = 0; (call = call_at(index)); index++)
        for (size_t left = allows_call(generator, call) ? call->weight : 0; left > 0; left--)
            g_array_append_val(calls, index);
    return calls;
}

static int32_t choose_argument(struct generator *generator, const struct domain *domain)
{
    for (;;) {
        const size_t word = below(generator, domain->count);
        if (allows_word(generator, domain, word))
            return domain->words[word].value;
    }
}

/* Often it is one that an earlier step used, so that a wake finds its waiter. */
static int32_t choose_related(struct generator *generator, const struct program *program,
                              const struct domain *domain)
{
    if (program->step_count > 0 && chance(generator, 40)) {
        const struct step *earlier = &program->steps[below(generator, program->step_count)];
        const struct domain *first = &call_at(earlier->call)->arguments[0];
        if (first->words == domain->words && domain_has(domain, step_word(earlier, 0)))
            return earlier->arguments[0];
    }
    return choose_argument(generator, domain);
}

static void add_step(struct generator *generator, struct program *program, uint16_t index)
{
    const struct call *call = call_at(index);
    struct step step = {.call = index, .actor = (uint16_t)below(generator, program->actor_count)};
    if (call->rivalry == NEVER_WAITS && chance(generator, 30))
        step.actor = generator->waker;
    else if (call->rivalry != NEVER_WAITS && step.actor == generator->waker &&
             chance(generator, 50))
        step.actor = (uint16_t)((step.actor + 1) % program->actor_count);
    for (size_t i = 0; i < call_argument_count(call); i++)
        step.arguments[i] = (i == 0 ? choose_related(generator, program, &call->arguments[i])
                                    : choose_argument(generator, &call->arguments[i]));
    program->steps[program->step_count++] = step;
    /* A file stays open until every process has closed it. */
    if (strcmp(call->name, "close") == 0 && chance(generator, 60)) {
        const uint8_t first = program->process[step.actor];
        for (step.actor = 0; step.actor < program->actor_count; step.actor++)
            if (program->process[step.actor] != first)
                program->steps[program->step_count++] = step;
    }
}

static void choose_cast(struct generator *generator, struct program *program)
{
    /* Linux gives a process's signal to its main thread if it can, but otherwise to any other. */
    const bool signals = generator->topics & (TOPIC_SIGNAL | TOPIC_TIMER);
    const char *cast;
    do
        cast = casts[below(generator, COUNT_OF(casts))];
    while (signals && strcmp(cast, "000") == 0);
    for (; *cast; cast++)
        program->process[program->actor_count++] = (uint8_t)(*cast - '0');
    generator->topics |= program->actor_count == MAX_ACTORS ? TOPIC_THIRD_ACTOR : 0;
    generator->waker = (uint16_t)below(generator, program->actor_count);
}

struct program program_generate(uint32_t seed)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    struct generator generator = {.random = random};
    do
        generator.topics |= subjects[below(&generator, COUNT_OF(subjects))];
    while (chance(&generator, 15));
    for (size_t i = 0; i < COUNT_OF(additions); i++)
        generator.topics |= chance(&generator, additions[i].percent) ? additions[i].topic : 0;

    struct program program = {0};
    choose_cast(&generator, &program);
    g_autoptr(GArray) calls = list_calls(&generator);
    const size_t length = FEWEST_STEPS + below(&generator, LIKELY_STEPS - FEWEST_STEPS + 1);
    while (program.step_count < length)
        add_step(&generator, &program,
                 g_array_index(calls, uint16_t, below(&generator, calls->len)));
    return program;
}
