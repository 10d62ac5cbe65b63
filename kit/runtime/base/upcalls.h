/* The only way in which the lower parts of the runtime call the higher ones. start/upcalls.c fills
 * the table, and the core's unit tests have their own. Each is called with the turn. */
#ifndef JOSTLE_UPCALLS_H
#define JOSTLE_UPCALLS_H

#include "basics.h"
#include "protocol/record.h"

struct caller;
struct thread;

struct upcalls {
    /* From modules: code is about to be patched, has been loaded, or is about to be unmapped. */
    void (*patching)(void);
    void (*loaded)(struct thread *self);
    void (*unloading)(void);

    /* The run is about to begin, or this process to get its memory sites. See core/begin.h. */
    void (*beginning)(struct thread *self);
    void (*becoming_concurrent)(const struct thread *self);

    /* A snapshot is wanted, and a choice is open: true in a run that resumes there. */
    bool (*offer_snapshot)(struct thread *self, const struct visit *visit);
    /* This parked thread is to stop for one. */
    void (*freeze_thread)(struct thread *self);

    /* The clock has reached its next deadline. */
    void (*deadline_reached)(struct thread *self);
    /* No thread can run: returns when one can. */
    void (*all_waiting)(struct thread *self);
    /* The threads that can run have only been spinning. */
    void (*all_spinning)(struct thread *self);
    /* The run is past the effort at which to look for a cycle; see probes/cycle.h. */
    void (*look_for_cycle)(struct thread *self, const struct caller *caller,
                           const uint64_t *registers, size_t count);
    /* Waits for data that the kernel has yet to deliver, and counts this process's. */
    void (*let_data_settle)(struct thread *self);
    void (*count_unsettled_data)(void);
    /* See calls/stand_in.h. */
    void (*settle_stand_ins)(void);
    /* The run has done something that cannot be undone. */
    void (*spoil_reuse)(void);

    /* Makes this process's timer descriptors expire, and forgets those of one that has ended. */
    void (*pay_timer_descriptors)(void);
    void (*drop_timer_descriptors)(uint32_t process);

    /* Wakes the waiters of a futex. */
    void (*wake_futex)(struct thread *self, const void *word);
    /* Passes on the locks of this thread, which is about to end, or of a task that has died. */
    void (*thread_ending)(struct thread *self);
    void (*task_died)(struct thread *self);
    /* Ends the calling thread, and then opens `gate` unless it is NULL. Does not return. */
    void (*exit_thread)(const struct thread *self, uint32_t *gate, long status)
        __attribute__((noreturn));
    /* Does for the guests of a carrier's process what capture_thread has done for the carrier. */
    void (*capture_guests)(struct thread *self);
    /* The index of the thread that holds what a blocked one waits for, or INDEX_NONE. */
    uint32_t (*lock_holder)(const struct thread_record *blocked);
};

extern HIDDEN const struct upcalls upcalls;

#endif
