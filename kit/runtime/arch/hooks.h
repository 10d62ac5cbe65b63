/* The boundary between patched machine code and the rest of the runtime.
 *
 * The runtime is compiled with -mgeneral-regs-only and calls nothing in libc from these hooks, so
 * an entry stub keeps only general registers, flags and the red zone. Hooks may block, nest (a
 * signal handler runs inside one), and be unwound through by cancellation or an exception, so
 * every stub has unwind tables that lead to the original instruction. */
#ifndef JOSTLE_HOOKS_H
#define JOSTLE_HOOKS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The target's registers, as they would be without a patch. */
struct caller {
    uintptr_t pc;
    uintptr_t sp;
    uintptr_t bp;
};

struct syscall_frame {
    long rax; /* the call's number on entry, its result on return */
    long args[6];
    struct caller caller; /* pc is the address just after the `syscall` instruction */
    uint64_t kept[5];     /* the other registers that a function keeps for its caller */
};

/* Called in place of a `syscall` instruction. Returns true with the result in `rax`. Returns
 * false to have the instruction executed on the original stack with `rax` and `args` as the hook
 * left them (for clone and vfork); on_native_return then runs in each task that returns from it,
 * on whatever stack that task has, and may change `rax`. Nothing saved on the stack before that
 * instruction is relied on after it. */
bool on_syscall(struct syscall_frame *frame);
void on_native_return(struct syscall_frame *frame);

enum { SAVED_REGISTERS = 16, SAVED_FLAGS = 13, MAX_COUNTDOWN = INT32_MAX };

/* One for each site, zeroed at first. */
struct countdown {
    uint32_t left; /* while above 0, the patch decrements it and moves on */
    /* The hook's own. */
    uint32_t given : 31;
    uint32_t is_listed : 1;
};

struct access_frame {
    uintptr_t address;
    struct countdown *countdown;
    uint8_t operation; /* OP_LOAD, OP_STORE, OP_ATOMIC or OP_PAUSE */
    bool after : 1;    /* the second call at an atomic: no `address`, and the countdown below */
    bool may_spin : 1; /* a load in a loop that looks like a wait */
    bool updates : 1;  /* a store that reads first, with no lock */
    uint8_t size;
    uint8_t allowance;         /* see thinning.h */
    struct caller caller;      /* pc is the instruction's first byte */
    const uint64_t *registers; /* SAVED_REGISTERS words, with the flags at SAVED_FLAGS */
};

void on_access(const struct access_frame *frame);

struct function_frame {
    long args[6];
    struct caller caller; /* pc is the return address, sp as it will be after the return */
};

/* Called at the first instruction of a function whose symbol request is SYMBOL_WATCH. */
void on_function(uint32_t request, const struct function_frame *frame);

enum reading { READING_CYCLES, READING_PROCESSOR, READING_RANDOM };

/* Called for an instruction that reads the machine. False to leave it to the real one. */
bool on_reading(enum reading what, uint64_t *value);

/* The rest is provided by patch.c. Only the thread that has the turn calls it. */

struct symbol_binding {
    void *address; /* set by patch_apply: in the first module that defines the symbol */
    size_t size;
    void *original;    /* set by patch_apply for SYMBOL_REPLACE: calls the unpatched function */
    void *replacement; /* for SYMBOL_REPLACE: where calls go */
};

/* Applies a patch made by sites_patch to the module loaded at `bias`. `bindings` is indexed like
 * the symbol requests. `*state` is NULL for a module not yet patched; otherwise that patch is
 * replaced, and its trampolines stay mapped. The patch's bytes are not kept. False on failure. */
bool patch_apply(const void *patch, uintptr_t bias, struct symbol_binding *bindings, void **state);

/* One of the patch's tables of enum layout_table, and its size in bytes. `state` may be NULL. */
const void *patch_layout(const void *state, unsigned table, size_t *size);

/* The module has been unmapped. */
void patch_forget(void *state);

/* Writes over code, whatever its protection. */
bool patch_write(void *code, const void *bytes, size_t size);

/* Several of those are quicker between these two, while the process holds a descriptor. */
void patch_begin_writes(void);
void patch_end_writes(void);

/* For an address inside a trampoline, the instruction that it stands for; else `pc` itself. */
uintptr_t patch_original_pc(uintptr_t pc);

/* Whether an address lies among trampolines or their countdowns. */
bool patch_owns(uintptr_t address);

/* The first such address from `address` on, and the end of its area; both UINTPTR_MAX if none. */
uintptr_t patch_next_owned(uintptr_t address, uintptr_t *end);

struct patch_step;

/* The first step of protocol/patch.h that a thread at `pc` comes to, and its module's bias. NULL
 * where no patch says. */
const struct patch_step *patch_next_step(uintptr_t pc, uintptr_t *bias);

/* Whether `pc` lies in a sanitizer's runtime, be that a library or part of the executable. */
bool patch_is_sanitizer(uintptr_t pc);

#endif
