#include "held.h"

#include "descriptor.h"
#include "runtime/base/text.h"
#include "runtime/core/wait.h"
#include "timer_descriptors.h"

#include <fcntl.h>

enum {
    MAX_MOVES = 4096,
    /* High enough that most programs never get there, and below the usual limit of 1,024. */
    FIRST_SPARE = 900
};

struct held {
    const struct syscall_row *row; /* NULL if the thread holds nothing */
    struct thread *thread;
    held_test *also;
    long args[6];
    bool moved;
    struct held *previous, *next;
};

/* A file that a call holds, and whose descriptor has been closed. */
struct move {
    const struct held *held;
    int fd;
    int spare;
};

static __thread struct held own;

static struct {
    uint32_t memory; /* differs from this process's just after a fork */
    struct held *first;
    size_t move_count;
    struct move moves[MAX_MOVES];
} all;

/* The child of a vfork has its parent's list. */
static uint32_t owner_of_memory(const struct thread *self)
{
    return all_processes[self->spawned ? shared->processes[self->process].parent : self->process]
        .memory;
}

const struct held *held_take(const struct call *call, held_test *also)
{
    if (own.row)
        return &own;
    own = (struct held){.row = call->row, .thread = this_thread, .also = also, .next = all.first};
    memcpy(own.args, call->args, sizeof own.args);
    if (all.first)
        all.first->previous = &own;
    all.first = &own;
    all.memory = owner_of_memory(this_thread);
    return &own;
}

int held_descriptor(const struct held *held, int fd)
{
    for (size_t i = 0; held && held->moved && i < all.move_count; i++)
        if (all.moves[i].held == held && all.moves[i].fd == fd)
            return all.moves[i].spare;
    return fd;
}

bool held_has_moved(const struct held *held)
{
    return held && held->moved;
}

static void close_spare(int spare)
{
    timer_descriptors_close((unsigned)spare, (unsigned)spare);
    KERNEL(SYS_close, spare);
}

/* For NULL, those of every thread. */
static void close_spares(struct thread *self, const struct held *held)
{
    const size_t before = all.move_count;
    for (size_t i = before; i-- > 0;) {
        if (!held || all.moves[i].held == held) {
            close_spare(all.moves[i].spare);
            all.moves[i] = all.moves[--all.move_count];
        }
    }
    if (all.move_count != before)
        wait_look(self, CHANNEL_ALL);
}

void held_release(struct thread *self)
{
    if (all.first && all.memory != owner_of_memory(self)) {
        all.first = NULL;
        own.row = NULL;
        close_spares(self, NULL);
    }
    /* A task that was made without libc has `own` in common with its creator. */
    if (!all.first || !own.row || (self->shares_storage && own.thread != self))
        return;
    *(own.previous ? &own.previous->next : &all.first) = own.next;
    if (own.next)
        own.next->previous = own.previous;
    own.row = NULL;
    if (own.moved)
        close_spares(self, &own);
    own.moved = false;
}

static bool holds(const struct held *held, int fd)
{
    const struct syscall_row *row = held->row;
    return process_of(held->thread)->descriptors == all_processes[this_process].descriptors &&
           (fd == (int)argument_value(held->args, row->descriptor, -1) ||
            fd == (int)argument_value(held->args, row->source, -1) ||
            fd == (int)argument_value(held->args, row->sink, -1) ||
            (held->also && held->also(held->args, fd))) &&
           held_descriptor(held, fd) == fd;
}

bool held_includes(int fd)
{
    for (const struct held *held = all.first; held; held = held->next)
        if (holds(held, fd))
            return true;
    return false;
}

/* -EBADF if `fd` is not open. */
static int make_spare(int fd)
{
    long spare = -EMFILE;
    for (int lowest = FIRST_SPARE; lowest > 0 && spare < 0 && spare != -EBADF; lowest /= 2)
        spare = KERNEL(SYS_fcntl, fd, F_DUPFD_CLOEXEC, lowest);
    if (spare != -EBADF && (spare < 0 || all.move_count == MAX_MOVES))
        run_abandon("the target closed a descriptor that a thread waits on, and there is no spare "
                    "one to keep its file open; raise `ulimit -n`, or give it less work");
    timer_descriptors_arrived((int)spare);
    return (int)spare;
}

static struct move *move_at(int spare)
{
    for (size_t i = 0; i < all.move_count; i++)
        if (all.moves[i].spare == spare)
            return &all.moves[i];
    return NULL;
}

void held_make_way(int fd)
{
    struct move *move = move_at(fd);
    if (move) {
        move->spare = make_spare(fd);
        close_spare(fd);
    }
}

static void keep(int fd)
{
    for (struct held *held = all.first; held; held = held->next) {
        const int spare = holds(held, fd) && !move_at(fd) ? make_spare(fd) : -1;
        if (spare >= 0) {
            all.moves[all.move_count++] = (struct move){held, fd, spare};
            held->moved = true;
            /* A poll must see the file once more under its old number. */
            if (held->also && record_of(held->thread)->state == THREAD_BLOCKED &&
                held->thread->wait->ready)
                held->thread->wait->ready(held->thread->wait);
        }
    }
}

int held_closing(unsigned first, unsigned last)
{
    if (!all.first)
        return -1;
    const unsigned end =
        first == last ? first + 1 : (unsigned)least(last + 1UL, descriptor_table_size());
    for (unsigned fd = first; fd < end && fd <= INT_MAX; fd++)
        keep((int)fd);
    int lowest = -1;
    for (size_t i = 0; i < all.move_count; i++) {
        const unsigned spare = (unsigned)all.moves[i].spare;
        if (spare >= first && spare <= last && spare < (unsigned)lowest)
            lowest = (int)spare;
    }
    return lowest;
}
