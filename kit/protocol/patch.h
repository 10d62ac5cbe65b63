/* A patch: what the runtime must change in one module. The command makes it and patch_apply reads
 * it. Addresses are link-time addresses, and a table's offset counts from the patch's first byte.
 *
 * A patch has a part for each patch level. Parts touch disjoint bytes, and the first is the same
 * at both levels, so a live process goes from one level to the next by adding a part. */
#ifndef JOSTLE_PATCH_H
#define JOSTLE_PATCH_H

#include <stdbool.h>
#include <stdint.h>

enum {
    PATCH_PARTS = 2,
    JUMP_SIZE = 5,
    HOP_SIZE = 2,
    RED_ZONE = 128,
    COUNTDOWN_SIZE = 8,
    PATCH_PAGE = 4096
};

struct patch_table {
    uint32_t offset; /* a multiple of 4 */
    uint32_t count;
};

struct address_range {
    uint32_t start;
    uint32_t end;
};

static inline bool range_holds(struct address_range range, uint64_t address)
{
    return address >= range.start && address < range.end;
}

struct patch_segment {
    struct address_range range;
    uint32_t protection;
};

/* A jump at `jump` to a trampoline. If `start` differs, a two-byte hop there leads to the jump. */
struct patch_edit {
    uint32_t start;
    uint32_t jump;
    uint32_t trampoline; /* offset in the part's code */
};

/* From `offset` to the next mark, the part's code stands for the instruction at `address`. */
struct patch_mark {
    uint32_t offset;
    uint32_t address;
};

struct patch_symbol {
    uint32_t request;
    uint32_t address;
    uint32_t size;
    /* For SYMBOL_REPLACE, the offset in the first part's code of the unpatched function, else 0.
     * The eight bytes before it are to hold the replacement's address. */
    uint32_t original;
};

/* A part's code begins with a pointer to each entry stub. */
enum patch_stub {
    STUB_SYSCALL,
    STUB_NATIVE_RETURN,
    STUB_ACCESS,
    STUB_FUNCTION,
    STUB_READING,
    /* For Go code, whose stacks have no room for a hook. */
    STUB_GO_SYSCALL,
    STUB_GO_NATIVE_RETURN,
    STUB_GO_HOOK,
    STUB_COUNT
};

/* Instructions whose results differ from run to run. rdseed counts as rdrand. */
enum {
    INSTRUCTION_NONE,
    INSTRUCTION_RDTSC,
    INSTRUCTION_RDTSCP,
    INSTRUCTION_RDRAND,
    INSTRUCTION_RDPID
};

/* Pushed for STUB_READING. The last two fields are for the instructions that have an operand. */
struct reading_note {
    uint8_t instruction;
    uint8_t destination; /* a register's number */
    uint16_t size;
};

enum {
    TRAIT_AFTER = 1,
    TRAIT_MAY_SPIN = 2,
    TRAIT_UPDATES = 4,
    TRAIT_UNSAFE = 8 /* Go's runtime must not find a goroutine stopped here */
};

/* Follows the jump that a call of STUB_ACCESS returns to. */
struct __attribute__((packed)) access_note {
    int32_t instruction; /* relative to the end of this field */
    int32_t countdown;   /* likewise */
    uint8_t operation;
    uint8_t traits; /* the bit-fields of struct access_frame */
    uint8_t size;
    uint8_t allowance;
};

/* The same for STUB_GO_HOOK. */
struct __attribute__((packed)) go_note {
    struct access_note access;
    uint8_t length; /* of the instruction */
    uint8_t hook;   /* an enum go_hook; with one, there is no countdown */
};

/* A load at a STEP_LOAD_SITE can be run singly: see kit/runtime/arch/single.h. The second call of
 * the hook gives this as its address, which is the kernel's and so never a real load's. */
enum { SINGLE_DONE = INT32_MIN + 0x5171e };

/* The widest store at a STEP_STORE_SITE. */
enum { MAX_KNOWN_STORE = 32 };

/* The instructions that matter on the way from one site to the next. Those between two steps only
 * compute, load, or store where no other thread can look. */
enum step_kind {
    STEP_UNKNOWN,  /* a fence, a store that has no site, or code that was not read */
    STEP_DEAD_END, /* it crashes or aborts */
    STEP_BRANCH,
    STEP_JUMP,
    STEP_CALL,
    STEP_JUMP_SLOT, /* to the address that its target holds */
    STEP_CALL_SLOT,
    STEP_RETURN,
    /* A site's target is its own first byte. */
    STEP_LOAD_SITE,
    STEP_STORE_SITE, /* it writes exactly the bytes that its hook is told of */
    STEP_OTHER_SITE
};

enum { STEP_KINDS = 16, MAX_STEP_DISTANCE = INT32_MAX / STEP_KINDS };

struct patch_step {
    uint32_t end;   /* of the instruction */
    int32_t packed; /* its kind, plus STEP_KINDS times the distance from its end to its target */
};

static inline enum step_kind step_kind(const struct patch_step *step)
{
    return (uint32_t)step->packed % STEP_KINDS;
}

static inline uint32_t step_target(const struct patch_step *step)
{
    return step->end + (uint32_t)((step->packed - (int32_t)step_kind(step)) / STEP_KINDS);
}

static inline bool step_is_site(const struct patch_step *step)
{
    return step_kind(step) >= STEP_LOAD_SITE;
}

struct patch_site {
    uint32_t address : 31;
    uint32_t is_lasting : 1; /* an atomic, a pause, or a load in a likely wait: never disarmed */
};

struct patch_part {
    struct patch_table code;   /* bytes; the marks and the steps follow, from a multiple of 4 */
    struct patch_table fixups; /* uint32_t: offsets of 32-bit distances from code to module */
    struct patch_table edits;
    struct patch_table marks; /* sorted */
    struct patch_table steps; /* sorted */
    int32_t address;     /* where the code can lie without its fixups; may be before the module */
    uint32_t countdowns; /* how many zeroed countdowns lie just before the code */
};

/* From `address` to the next one: the caller's stack pointer is `offset` above this frame's stack
 * pointer, or above its frame pointer. */
struct patch_frame {
    uint32_t address;
    uint32_t offset : 31; /* 0 if nothing is known */
    uint32_t is_from_bp : 1;
    int32_t bp_offset; /* from there to the caller's frame pointer, or 0 if that is not saved */
};

/* What the runtime cannot read from the module itself. All are empty for most modules. */
enum layout_table {
    LAYOUT_FRAME_ROWS, /* the rows that a missing .eh_frame_hdr would have, if it lay at 0 */
    LAYOUT_FRAMES,     /* struct patch_frame, sorted: for code that has no unwind tables */
    LAYOUT_LIBRARY,    /* struct address_range, sorted: a C library that is linked in */
    LAYOUT_GO_PROGRAM, /* see go.h */
    LAYOUT_GO_CODE,    /* struct go_range, sorted */
    LAYOUT_TABLES
};

/* The last entry that starts at or before `address`, or NULL. Each starts with its address. */
static inline const void *layout_find(const void *table, uint64_t size, uint64_t entry_size,
                                      uint64_t address)
{
    uint64_t low = 0;
    for (uint64_t high = size / entry_size; low < high;) {
        const uint64_t middle = low + (high - low) / 2;
        if (*(const uint32_t *)(const void *)((const char *)table + middle * entry_size) <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low ? (const char *)table + (low - 1) * entry_size : (const void *)0;
}

struct patch_header {
    /* If this is not empty, it is a path and its terminator, and nothing else here is set. The
     * patch is at the start of that file, and its second part's code is on a page boundary there.
     */
    struct patch_table file;
    struct address_range extent; /* of the whole module */
    struct patch_table segments; /* the executable ones */
    struct patch_table symbols;
    struct address_range sanitizer;           /* the code of a sanitizer's runtime */
    struct patch_table layout[LAYOUT_TABLES]; /* one after another; they count bytes */
    struct patch_part parts[PATCH_PARTS];
    /* The rest is for the command alone. */
    struct patch_table sites; /* the armed memory sites, sorted */
    uint32_t dropped;         /* probes that no jump fits */
};

static inline const void *patch_entries(const struct patch_header *patch, struct patch_table table)
{
    return (const char *)patch + table.offset;
}

/* Adds to the distance that a fixup names. */
static inline void patch_adjust(void *field, uint32_t amount)
{
    uint32_t distance;
    __builtin_memcpy(&distance, field, sizeof distance);
    distance += amount;
    __builtin_memcpy(field, &distance, sizeof distance);
}

#endif
