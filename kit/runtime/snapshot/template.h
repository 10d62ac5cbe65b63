/* What a stopped process keeps about itself. It lies in a mapping of its own, far from the
 * target's, so that the target's addresses are as without it. Once the process has stopped, only
 * its first thread uses it. A function that can fail returns why, as a clause, or else NULL. */
#ifndef JOSTLE_TEMPLATE_H
#define JOSTLE_TEMPLATE_H

#include "protocol/arch/kernel.h"
#include "runtime/arch/faults.h"
#include "runtime/arch/frozen_thread.h"
#include "runtime/core/signals.h"
#include "runtime/core/state.h"
#include "runtime/reuse/store.h"

#include <signal.h>

#pragma GCC visibility push(hidden)

#define TEMPLATE_ADDRESS 0x210000000000
#define SAVED_MEMORY_ADDRESS 0x220000000000

enum {
    FROZEN_STACK_BYTES = 32 << 10,
    MAX_UNFORKED = 8192,
    MAX_SHARED_MAPPINGS = 256,
    MAX_KERNEL_TIMERS = 64
};

struct frozen_thread {
    struct frozen_registers registers;
    struct thread *thread;
    int32_t tid;
    uintptr_t sp; /* as on_other_stack left it */
    void *robust_list;
    size_t robust_size;
    stack_t signal_stack;
    char name[16];
    _Alignas(16) unsigned char stack[FROZEN_STACK_BYTES];
};

struct shared_mapping {
    uintptr_t start;
    uintptr_t end;
    int protection;
    uint64_t offset;
    struct file_identity file;
    unsigned char *saved; /* for one with no name: its pages, then a byte for each that is there */
    char path[256];       /* empty if it has no name */
};

struct template
{
    int channel; /* to the keeper */
    struct frozen_process *process;
    char folder[PATH_MAX];
    uint64_t kernel_timers; /* a bit for the id of each POSIX timer */
    int next_timer;
    int adopts_orphans;
    uint32_t holder; /* the index of the thread that has the turn */

    /* descriptors.c */
    size_t descriptor_count;
    size_t owned_count;
    int owned[MAX_FROZEN_DESCRIPTORS]; /* those whose signals go to this process */
    struct frozen_descriptor descriptors[MAX_FROZEN_DESCRIPTORS];

    /* memory.c */
    uintptr_t saved_end;
    size_t unforked_count;
    size_t shared_count;
    struct {
        uintptr_t start;
        uintptr_t end;
        int advice;
    } unforked[MAX_UNFORKED];
    struct shared_mapping shared[MAX_SHARED_MAPPINGS];

    /* rewind.c */
    long umask;
    struct kernel_action handlers[LAST_SIGNAL];

    /* family.c */
    bool leads_session;
    bool leads_group;
    _Alignas(16) unsigned char proxy_stacks[MAX_FROZEN_PROCESSES][PAGE_BYTES];

    size_t thread_count;
    struct frozen_thread threads[MAX_FROZEN_THREADS];
};

#define TEMPLATE ((struct template *)TEMPLATE_ADDRESS)

/* freeze.c: ends the run that was to be a snapshot, or a copy of it, and says why. */
__attribute__((noreturn)) void template_fail(const char *obstacle);

/* serve.c. The process's first thread calls this once every thread of the run has stopped. It
 * returns in each copy, in which the other threads have started again. */
void template_serve(struct frozen_thread *first);

/* serve.c: template_fail, unless `obstacle` is NULL; in a copy, lets go of the channel and enters
 * the working folder; and makes the calling thread that frozen thread again. */
void template_check(const char *obstacle);
void template_renew_files(bool may_have_moved);
void template_go_on(void *frozen);

/* serve.c: starts a kernel thread on the frozen one's small stack, and returns its id. */
int32_t template_start_thread(struct frozen_thread *frozen, void (*function)(void *frozen));

/* rewind.c: in a new copy that has no other thread yet, readies it to run again in place. */
void rewind_start(void);

/* Where a copy notes the ids of a thread that it has started again. */
struct renewed_id *renewed_id_of(const struct thread *thread);

/* freeze.c: counts one more in the snapshot's `answers`. */
void template_answer(void);

/* descriptors.c: connects to the keeper; gives them all to it; closes all but the channel; puts
 * those that the keeper has sent at their numbers; and, in a copy, renews its epoll sets and record
 * locks. */
bool descriptors_open_channel(void);
const char *descriptors_hand_over(void);
void descriptors_close(void);
void descriptors_receive(const struct frozen_batch *batch, const int *files);
void descriptors_place(void);
const char *descriptors_renew(void);

/* memory.c: readies the memory that a fork would leave out or share; puts the shared part back
 * before each fork; and, in a copy, makes the mappings as they were. */
const char *memory_freeze(void);
void memory_put_back(void);
const char *memory_renew(void);

/* family.c: notes the process's place among the others; gives a copy the same place; and, in the
 * template, passes on how its copy has ended. */
const char *family_freeze(void);
const char *family_renew(void);
void family_tell_ending(const siginfo_t *ending);

#pragma GCC visibility pop

#endif
