/* Carries out rdtsc, rdtscp, rdrand, rdseed and rdpid with the values that on_reading gives. */
#include "hooks.h"
#include "protocol/patch.h"
#include "residue.h"

enum { RAX, RCX, RDX };
enum { CARRY_FLAG = 1, ARITHMETIC_FLAGS = 0x8d5 };

/* As stub_reading leaves the stack. */
struct reading_frame {
    uint64_t registers[16]; /* by their numbers in machine code */
    uint64_t flags;
    uintptr_t trampoline;
    uintptr_t next;
    struct reading_note note;
};

void perform_reading(struct reading_frame *frame);

static uint64_t read_really(enum reading what)
{
    uint32_t low = 0, high = 0, processor = 0;
    uint64_t random = 0;
    switch (what) {
    case READING_CYCLES:
        __asm__ volatile("rdtsc" : "=a"(low), "=d"(high));
        return (uint64_t)high << 32 | low;
    case READING_PROCESSOR:
        __asm__ volatile("rdtscp" : "=a"(low), "=d"(high), "=c"(processor));
        return processor;
    case READING_RANDOM:
        break;
    }
    __asm__ volatile("1: rdrand %0; jnc 1b" : "=r"(random) : : "cc");
    return random;
}

static uint64_t value_of(enum reading what)
{
    uint64_t value = 0;
    return on_reading(what, &value) ? value : read_really(what);
}

void perform_reading(struct reading_frame *frame)
{
    residue_note((uintptr_t)(frame + 1));
    const struct reading_note note = frame->note;
    uint64_t *registers = frame->registers;
    if (note.instruction == INSTRUCTION_RDRAND) {
        const uint64_t mask = UINT64_MAX >> (64 - 8 * note.size);
        /* Only a write of two bytes leaves the rest of the register alone. */
        const uint64_t kept = note.size == 2 ? registers[note.destination] & ~mask : 0;
        registers[note.destination] = kept | (value_of(READING_RANDOM) & mask);
        frame->flags = (frame->flags & ~(uint64_t)ARITHMETIC_FLAGS) | CARRY_FLAG;
        return;
    }
    if (note.instruction != INSTRUCTION_RDPID) {
        const uint64_t cycles = value_of(READING_CYCLES);
        registers[RAX] = (uint32_t)cycles;
        registers[RDX] = cycles >> 32;
    }
    if (note.instruction != INSTRUCTION_RDTSC)
        registers[note.instruction == INSTRUCTION_RDPID ? note.destination : RCX] =
            value_of(READING_PROCESSOR);
}
