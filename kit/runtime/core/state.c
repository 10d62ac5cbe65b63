#include "state.h"

#include "runtime/base/text.h"

RUN_STATE(struct world, world);
RUN_TABLE(struct thread, all_threads, MAX_THREADS);
RUN_TABLE(struct process, all_processes, MAX_PROCESSES);
bool has_duties;
__thread struct thread *this_thread;

void list_insert(struct list *list, enum link_kind kind, struct thread *thread, struct thread *next)
{
    uint32_t *backward = next ? &next->links[kind].previous : &list->last;
    struct thread *previous = list_entry(*backward);
    uint32_t *forward = previous ? &previous->links[kind].next : &list->first;
    thread->links[kind] = (struct link){*backward, *forward};
    *backward = *forward = thread->index + 1;
    list->length++;
}

void list_remove(struct list *list, enum link_kind kind, struct thread *thread)
{
    const struct link link = thread->links[kind];
    struct thread *previous = list_entry(link.previous), *next = list_entry(link.next);
    *(link.previous ? &previous->links[kind].next : &list->first) = link.next;
    *(link.next ? &next->links[kind].previous : &list->last) = link.previous;
    list->length--;
}

void thread_move(struct thread *thread, enum thread_state state, struct list *queue)
{
    if (thread->queue)
        list_remove((struct list *)((char *)world + thread->queue - 1), LINK_QUEUE, thread);
    if (state != THREAD_BLOCKED && thread->deadline != TIME_NEVER) {
        list_remove(&world->timed, LINK_TIMED, thread);
        thread->deadline = TIME_NEVER;
    }
    if (thread->hold != INDEX_NONE && state != THREAD_HELD) {
        shared->fired[thread->hold].end_step = shared->totals.steps;
        thread->hold = INDEX_NONE;
    }
    thread->queue = queue ? (uint32_t)((char *)queue - (char *)world) + 1 : 0;
    if (queue)
        list_insert(queue, LINK_QUEUE, thread, NULL);
    record_of(thread)->state = state;
}

uint32_t process_new(uint32_t parent)
{
    if (shared->totals.processes == MAX_PROCESSES)
        run_abandon("the target started more than %d processes in one run; give it less work",
                    MAX_PROCESSES);
    const uint32_t index = shared->totals.processes++;
    struct process *process = &all_processes[index];
    struct process_record *record = &shared->processes[index];
    *process =
        (struct process){.birth = now(), .memory = index, .handlers = index, .descriptors = index};
    *record = (struct process_record){.parent = parent, .controlled = true};
    if (parent != INDEX_NONE) {
        const struct process *model = &all_processes[parent];
        process->concurrent = model->concurrent;
        process->connections = model->connections;
        process->handled = model->handled;
        process->ignored = model->ignored;
        process->restarting = model->restarting;
        record->shared_start = shared->processes[parent].shared_start;
        record->shared_end = shared->processes[parent].shared_end;
        memcpy(record->program, shared->processes[parent].program, sizeof record->program);
    }
    return index;
}

static uint32_t take_thread_index(void)
{
    if (shared->totals.threads < MAX_THREADS)
        return shared->totals.threads;
    struct thread *old = list_entry(world->forgotten.first);
    if (!old)
        run_abandon("the target has more than %d threads that are alive or have just ended; give "
                    "it less work",
                    MAX_THREADS);
    list_remove(&world->forgotten, LINK_LIVE, old);
    return old->index;
}

struct thread *thread_new(struct thread *parent, uint32_t process)
{
    const uint32_t index = take_thread_index();
    const bool has_parent = parent;
    const uint8_t role = has_parent && parent->is_quiet ? ROLE_CARRIER : ROLE_PLAIN;
    if (has_parent && parent->role == ROLE_CARRIER && parent->partner && !parent->spared)
        parent = &all_threads[parent->partner - 1];
    const uint32_t ordinal = has_parent ? ++parent->children : 0;
    const uint32_t id = has_parent ? thread_child_id(record_of(parent)->id, ordinal) : THREAD_ROOT;
    struct thread *thread = &all_threads[index];
    *thread = (struct thread){
        .index = index,
        .process = process,
        .inside = true,
        .spared = role == ROLE_CARRIER || (has_parent && parent->spared),
        .role = role,
        .deadline = TIME_NEVER,
        .hold = INDEX_NONE,
        .shunned_cpus = has_parent ? parent->shunned_cpus : 0,
        .random = hash_mix(shared->settings.random_seed, id),
    };
    *record_of(thread) = (struct thread_record){
        .id = id,
        .parent = has_parent ? parent->index : INDEX_NONE,
        .ordinal = ordinal,
        .role = role,
        .process = process,
        .site = SITE_NONE,
        .holder = INDEX_NONE,
        .stack = INDEX_NONE,
        .gate = has_parent,
    };
    shared->totals.threads += index == shared->totals.threads;
    list_insert(&all_processes[process].threads, LINK_PROCESS, thread, NULL);
    list_insert(&world->live, LINK_LIVE, thread, NULL);
    return thread;
}

void thread_retire(struct thread *thread)
{
    if (record_of(thread)->state == THREAD_ENDED)
        return;
    thread_move(thread, THREAD_ENDED, NULL);
    struct process *process = process_of(thread);
    const bool is_guest = thread->role == ROLE_GUEST;
    if (!is_guest)
        list_remove(&process->threads, LINK_PROCESS, thread);
    list_remove(is_guest ? &world->guests : &world->live, LINK_LIVE, thread);
    list_insert(&world->ended, LINK_LIVE, thread, NULL);
    if (process->taker == thread->index + 1)
        process->taker = 0;
    if (!is_guest && !process->threads.length)
        thread_retire_guests(thread->process);
}

void thread_retire_guests(uint32_t process)
{
    LIST_FOR_EACH (thread, &world->guests, LINK_LIVE) {
        if (thread->process != process)
            continue;
        thread_move(thread, THREAD_ENDED, NULL);
        list_remove(&world->guests, LINK_LIVE, thread);
        list_insert(&world->ended, LINK_LIVE, thread, NULL);
    }
}

struct thread *thread_by_tid(long tid)
{
    LIST_FOR_EACH (thread, &world->live, LINK_LIVE)
        if (record_of(thread)->tid == tid)
            return thread;
    return NULL;
}

uint32_t process_by_pid(long pid)
{
    for (uint32_t index = shared->totals.processes; index-- > 0;)
        if (shared->processes[index].pid == pid && !all_processes[index].ended)
            return index;
    return INDEX_NONE;
}
