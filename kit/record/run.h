/* What a run is asked to do, and what it did. */
#ifndef JOSTLE_RUN_H
#define JOSTLE_RUN_H

#include "protocol/details.h"
#include "protocol/picker.h"
#include "protocol/record.h"

#include <glib.h>
#include <jostle.h>
#include <stdbool.h>

struct arming;

struct run_plan {
    const struct intervention *interventions;
    size_t count;
    struct picker_settings picker;
    struct arming *arming;
    uint32_t log_capacity;    /* a power of two up to MAX_EVENTS, or 0 to keep no events */
    uint64_t step_limit;      /* a greater totals.effort is a livelock; 0 for no limit */
    uint64_t slow_step_limit; /* a lower one, or 0, for once the run has taken a second */
    bool fresh;               /* start a new process instead of forking the warm one */
    bool traced;              /* take stacks and notes, for a finding; does not change the run */
    bool detailed; /* record protocol/details.h; unless `traced`, only once the run has begun */
    enum screening screening;
    bool uncontrolled; /* run it plainly, without the library, but as isolated as ever */
    bool needs_cycle;  /* past the step limit, go on until the state is seen to repeat */
    uint32_t finds_generated_code; /* CODE_OF_ bits: end once two threads have run such */
    uint64_t slowdown;             /* real nanoseconds that jostle may be known to add to the run */
    /* If the runner has a snapshot, the picker starts there and the log may too, and interventions
     * before it do nothing. Otherwise a snapshot is used only where it changes nothing. */
    bool follows_snapshot;
    bool is_provisional;   /* the caller repeats in a fresh process any failure that it relies on */
    bool stays_unconfined; /* the result has ENDING_ISOLATE, where the run would start again */
};

#define FAILURE_KINDS(X)      \
    X(NONE, "none")           \
    X(DEADLOCK, "deadlock")   \
    X(LIVELOCK, "livelock")   \
    X(TIMEOUT, "timeout")     \
    X(SIGNAL, "signal")       \
    X(EXIT, "exit")           \
    X(CHECK, "check")         \
    X(SANITIZER, "sanitizer") \
    X(LEAK, "leak")

enum failure_kind {
#define X(id, name) FAILURE_##id,
    FAILURE_KINDS(X)
#undef X
        FAILURE_KIND_COUNT
};

const char *failure_kind_name(enum failure_kind kind);

struct failure {
    enum failure_kind kind; /* FAILURE_NONE for a run that passed */
    int code;               /* the signal or exit status */
    /* Equal for runs of one build that fail in the same way, whatever their schedules, in any
     * invocation of the command. */
    uint64_t cause;
    /* The same from only the kind, the code, and where it crashed or deadlocked. 0 in a finding
     * whose `cause` is no finer than that. */
    uint64_t coarse_cause;
    uint32_t process; /* index of the child whose crash it is, or 0; not saved */
};

static inline bool failure_is_hang(enum failure_kind kind)
{
    return kind == FAILURE_LIVELOCK || kind == FAILURE_TIMEOUT;
}

struct symptom;

/* The cause of a failure of this kind that shows itself as `symptom`. */
uint64_t failure_cause_of(enum failure_kind kind, const struct symptom *symptom);

/* Which of `symptoms` a failure is about, where several tests failed in its run. NULL for none. */
const struct symptom *failure_symptom(const struct failure *failure, const GArray *symptoms);

/* Points into the runner, and holds until its next run. Every index in it is in range. */
struct run_result {
    struct failure failure;
    /* That failure first, and then one for each further test that failed. In a run that passed,
     * the crashes of children, which only a comparison with other runs can judge. */
    const struct failure *failures;
    uint32_t failure_count;
    struct run_totals totals; /* has the length of each array */
    const struct thread_record *threads;
    const struct process_record *processes;
    const struct visit *visits;
    const struct fired *fired;
    const struct stack *stacks;
    const struct loaded_module *loaded_modules;
    const struct event *events;
    uint32_t log_capacity;
    uint64_t log_start; /* no earlier event is in the log */
    const char *notes;
    const struct details *details; /* NULL unless the run was detailed; unchecked */
    struct arming *arming;
    uint64_t step_limit;
    uint64_t first_choice; /* its step, plus 1; 0 in most runs but the first few with a picker */
    uint64_t real_time;    /* nanoseconds that the run took */
    int exit_status;       /* of the first process, if it exited */
    uint32_t executions;   /* above 1 if it had to start again, for instance isolated */
    bool may_give_up;      /* an injector has made a call fail, which excuses an error exit */
    uint32_t made_code;    /* CODE_OF_ bits, for memory that the target made executable */
    bool any_entered;      /* the runtime has loaded some program itself */
    bool slowed;           /* it timed out, though the target itself had less than the limit */
    bool stood_still;      /* it timed out, and made no step for the last quarter of that time */
    bool isolated;
    bool forked;                   /* from a warm process */
    bool resumed;                  /* or from a snapshot, which counts as forked too */
    bool in_place;                 /* it reused the process of the run before */
    const uint32_t *symbols_found; /* for each injector, a bit for each JOSTLE_SYMBOL option */
};

/* Whether the run failed in the way that `saved` did, perhaps among others. `result` may be NULL.
 */
bool failure_matches(const struct failure *saved, const struct run_result *result);

/* The run, with as its failure the one that matches `saved`, if any does. */
struct run_result run_focus(const struct run_result *result, const struct failure *saved);

static inline bool visit_had_choice(const struct visit *visit)
{
    return visit->contested || visit->alternatives;
}

/* Whether another schedule could have made it go another way. */
bool run_had_choice(const struct run_result *result);

/* The first step whose event is still in the log. */
static inline uint64_t run_first_step(const struct run_result *result)
{
    const uint64_t steps = result->totals.steps;
    return MAX(steps - MIN(steps, result->log_capacity), MIN(steps, result->log_start));
}

/* NULL if the target has damaged the event. */
static inline const struct event *run_event(const struct run_result *result, uint64_t step)
{
    const struct event *event = &result->events[step & (result->log_capacity - 1)];
    return event->visit < result->totals.visits ? event : NULL;
}

/* The note after `previous`, or the first for NULL; NULL at the end. */
const struct note *run_next_note(const struct run_result *result, const struct note *previous);

/* The schedule that replays the run: a new array of struct intervention. */
GArray *run_schedule(const struct run_result *result);

static inline bool run_thread_keeps_house(const struct thread_record *thread)
{
    return thread->duty == JOSTLE_HOUSEKEEPING || thread->duty == JOSTLE_BYSTANDER;
}

#endif
