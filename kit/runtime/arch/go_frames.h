/* The boundary between patched Go code and the rest of the runtime. A goroutine's stack is small
 * and moves, so each hook runs on a stack of its own, taken from a pool. For any thread. */
#ifndef JOSTLE_GO_FRAMES_H
#define JOSTLE_GO_FRAMES_H

/* A thread needs two at once, and a third in a signal's handler. */
#define GO_HOOK_STACKS 4096
#define GO_HOOK_STACK_SHIFT 16

#ifndef __ASSEMBLER__

#include "frames.h"
#include "protocol/patch.h"

#pragma GCC visibility push(hidden)

/* What a stub has left on Go's own stack, below the red zone. */
struct go_spill {
    uint64_t own[3];
    uintptr_t resume; /* where the stub returns to */
    uint64_t rdi;     /* only for on_go_hook, whose frame has an access's address in its place */
};

/* A hook may change any of these. */
struct go_frame {
    uint64_t flags, rax, rcx, rdx, rbx, rbp, rsi, rdi, r8, r9, r10, r11, r12, r13, g, r15;
    struct go_spill *spill;
    volatile uint8_t *is_busy; /* this stack's flag */
};

/* In place of on_syscall and on_native_return; and for a struct go_note. */
void on_go_syscall(struct go_frame *frame);
void on_go_native_return(struct go_frame *frame);
void on_go_hook(struct go_frame *frame);

/* The pool, which must be there before any of Go's code runs. */
extern char *go_hook_stacks;
extern volatile uint8_t go_hook_stack_is_busy[GO_HOOK_STACKS];

/* As struct access_frame wants them. */
static inline void go_frame_save_registers(const struct go_frame *frame,
                                           uint64_t registers[SAVED_REGISTERS])
{
    __builtin_memcpy(registers, frame, SAVED_REGISTERS * sizeof *registers);
    registers[0] = registers[SAVED_FLAGS];
    registers[SAVED_FLAGS] = frame->flags;
}

static inline const struct go_note *go_frame_note(const struct go_frame *frame)
{
    return (const struct go_note *)(frame->spill->resume + JUMP_SIZE);
}

static inline uintptr_t go_note_instruction(const struct go_note *note)
{
    return (uintptr_t)note + sizeof(int32_t) + (uintptr_t)note->access.instruction;
}

static inline struct countdown *go_note_countdown(const struct go_note *note)
{
    return (struct countdown *)((uintptr_t)note + 2 * sizeof(int32_t) +
                                (uintptr_t)note->access.countdown);
}

/* For on_go_hook: the stack pointer that Go's code has. At the start of a function it points to the
 * return address, which the arguments and results of one in assembly follow. */
static inline uint64_t *go_frame_stack(const struct go_frame *frame)
{
    return (uint64_t *)((char *)(frame->spill + 1) + RED_ZONE);
}

/* An argument of a function in Go, from 0 to 4; and likewise a result. */
static inline uint64_t *go_frame_value(struct go_frame *frame, unsigned index)
{
    uint64_t *const values[] = {&frame->rax, &frame->rbx, &frame->rcx, &frame->spill->rdi,
                                &frame->rsi};
    return values[index];
}

/* At the start of a function: makes it return at once. */
void go_only_return(void);
static inline void go_frame_return(struct go_frame *frame)
{
    frame->spill->resume = (uintptr_t)go_only_return;
}

/* Makes it look as if the instruction at `pc` had called go_preempter. Returns the place of that
 * return address. */
extern uintptr_t go_preempter;
void go_enter_preempter(void);
static inline uint64_t *go_frame_preempt(struct go_frame *frame, uintptr_t pc)
{
    uint64_t *slot = go_frame_stack(frame) - 1;
    *slot = pc;
    frame->spill->resume = (uintptr_t)go_enter_preempter;
    return slot;
}

static inline struct syscall_frame go_frame_syscall(const struct go_frame *frame)
{
    return (struct syscall_frame){
        (long)frame->rax,
        {(long)frame->rdi, (long)frame->rsi, (long)frame->rdx, (long)frame->r10, (long)frame->r8,
         (long)frame->r9},
        {frame->rcx, (uintptr_t)&frame->spill->rdi + RED_ZONE, frame->rbp},
        {frame->rbx, frame->r12, frame->r13, frame->g, frame->r15}};
}

/* `is_made` is what on_syscall returned. */
static inline void go_frame_finish_syscall(struct go_frame *frame, const struct syscall_frame *call,
                                           bool is_made)
{
    uint64_t *const args[] = {&frame->rdi, &frame->rsi, &frame->rdx,
                              &frame->r10, &frame->r8,  &frame->r9};
    for (size_t i = 0; !is_made && i < sizeof args / sizeof args[0]; i++)
        *args[i] = (uint64_t)call->args[i];
    frame->rax = (uint64_t)call->rax;
    frame->rcx = !is_made;
}

/* Calls a function of Go's with three values, which become its results. It runs below the frame's
 * own place, so that must be on a thread's stack and not a goroutine's. */
void go_call(const struct go_frame *frame, uintptr_t function, uint64_t values[3]);

/* Calls `function` so that unwinding leads from it to `origin`. */
void call_from(const struct cursor *origin, void (*function)(void *), void *argument);
void call_from_returns(void);

static inline bool frame_is_called_from(const struct cursor *cursor)
{
    return cursor->pc == (uintptr_t)call_from_returns;
}

static inline struct cursor frame_origin(const struct cursor *cursor)
{
    return **(const struct cursor *const *)cursor->sp;
}

/* Saves this flow of control in `save`, and goes on with one that was saved so, or that
 * context_prepare has made. */
void context_switch(uintptr_t *save, uintptr_t other);
void context_start(void);

/* `function` must not return. */
static inline uintptr_t context_prepare(void *top, void (*function)(void *), void *argument)
{
    uintptr_t *words = (uintptr_t *)top - KEPT_REGISTERS - 1;
    words[0] = (uintptr_t)function;
    words[1] = (uintptr_t)argument;
    words[KEPT_REGISTERS] = (uintptr_t)context_start;
    return (uintptr_t)words;
}

#pragma GCC visibility pop

#endif
#endif
