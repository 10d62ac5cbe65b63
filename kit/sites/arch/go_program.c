#include "go_program.h"

#include "go_fields.h"

#include <string.h>

enum row_flags {
    NEEDED = 1,   /* a runtime that lacks it is not understood */
    RETURNS = 2,  /* the hook is at each return, and not at the start */
    ASSEMBLY = 4, /* of the functions of one name, the hook is in that written in assembly */
    WRAPPER = 8   /* or in that which the compiler has made to call it */
};

struct row {
    const char *name;
    uint8_t hook;
    uint8_t operation;
    uint8_t flags;
};

#define DOES(name, operation)                      \
    {                                              \
        name, GO_HOOK_OPERATION, OP_##operation, 0 \
    }

/* A function may have several rows, which are next to each other. */
static const struct row rows[] = {
    DOES("runtime.chansend1", CHANNEL_SEND),
    DOES("runtime.selectnbsend", CHANNEL_SEND),
    DOES("reflect.chansend", CHANNEL_SEND),
    DOES("reflect.chansend0", CHANNEL_SEND),
    DOES("runtime.chanrecv1", CHANNEL_RECEIVE),
    DOES("runtime.chanrecv2", CHANNEL_RECEIVE),
    DOES("reflect.chanrecv", CHANNEL_RECEIVE),
    DOES("runtime.closechan", CHANNEL_CLOSE),
    DOES("runtime.chanlen", LOAD),
    DOES("runtime.newproc", THREAD_CREATE),
    DOES("sync.(*Mutex).Lock", MUTEX_LOCK),
    DOES("sync.(*Mutex).TryLock", ATOMIC),
    DOES("sync.(*Mutex).Unlock", MUTEX_UNLOCK),
    DOES("internal/sync.(*Mutex).Lock", MUTEX_LOCK),
    DOES("internal/sync.(*Mutex).TryLock", ATOMIC),
    DOES("internal/sync.(*Mutex).Unlock", MUTEX_UNLOCK),
    DOES("sync.(*RWMutex).Lock", WRITE_LOCK),
    DOES("sync.(*RWMutex).TryLock", ATOMIC),
    DOES("sync.(*RWMutex).Unlock", RW_UNLOCK),
    DOES("sync.(*RWMutex).RLock", READ_LOCK),
    DOES("sync.(*RWMutex).TryRLock", ATOMIC),
    DOES("sync.(*RWMutex).RUnlock", RW_UNLOCK),
    DOES("sync.(*Cond).Wait", COND_WAIT),
    DOES("sync.(*Cond).Signal", COND_SIGNAL),
    DOES("sync.(*Cond).Broadcast", COND_SIGNAL),
    DOES("sync.(*WaitGroup).Add", GROUP_ADD),
    DOES("sync.(*WaitGroup).Done", GROUP_ADD),
    DOES("sync.(*WaitGroup).Wait", GROUP_WAIT),
    DOES("time.stopTimer", TIMER_SET),
    DOES("time.resetTimer", TIMER_SET),
    {"runtime.selectnbrecv", GO_HOOK_TRY_RECEIVE, OP_CHANNEL_RECEIVE, 0},
    {"runtime.selectgo", GO_HOOK_SELECT, OP_SELECT, 0},
    {"runtime.sellock", GO_HOOK_SELECT_LOCKS, OP_NONE, 0},
    {"runtime.block", GO_HOOK_SLEEP, OP_SELECT, 0},
    {"time.Sleep", GO_HOOK_SLEEP, OP_SLEEP, 0},
    {"os.Exit", GO_HOOK_EXIT, OP_PROCESS_EXIT, 0},
    {"main.main", GO_HOOK_MAIN_STARTS, OP_NONE, 0},
    {"main.main", GO_HOOK_MAIN_RETURNS, OP_PROCESS_EXIT, RETURNS},
    {"testing.(*T).Parallel", GO_HOOK_PARALLEL, OP_NONE, 0},
    {"runtime.SetFinalizer", GO_HOOK_FINALIZER, OP_NONE, 0},
    {"runtime.addCleanup", GO_HOOK_FINALIZER, OP_NONE, 0},
    {"runtime.netpollblock", GO_HOOK_POLL, OP_POLL, 0},
    {"runtime.runqput", GO_HOOK_ENQUEUE, OP_NONE, NEEDED},
    {"runtime.findRunnable", GO_HOOK_FIND, OP_NONE, NEEDED},
    {"runtime.execute", GO_HOOK_EXECUTE, OP_NONE, NEEDED},
    {"runtime.park_m", GO_HOOK_PARK, OP_NONE, NEEDED},
    {"runtime.gosched_m", GO_HOOK_YIELD, OP_NONE, NEEDED},
    {"runtime.goschedImpl", GO_HOOK_REQUEUE, OP_NONE, NEEDED},
    {"runtime.preemptPark", GO_HOOK_LEAVING, OP_NONE, NEEDED},
    {"runtime.goyield_m", GO_HOOK_LEAVING, OP_NONE, NEEDED},
    {"runtime.exitsyscall0", GO_HOOK_LEAVING, OP_NONE, 0},
    {"runtime.exitsyscallNoP", GO_HOOK_LEAVING, OP_NONE, 0},
    {"runtime.goexit0", GO_HOOK_END, OP_NONE, NEEDED},
    {"runtime.schedule", GO_HOOK_LEFT, OP_NONE, NEEDED},
    {"runtime.stopm", GO_HOOK_LEFT, OP_NONE, NEEDED},
    {"runtime.stoplockedm", GO_HOOK_LEFT, OP_NONE, NEEDED},
    {"runtime.sysmon", GO_HOOK_MONITOR, OP_NONE, NEEDED},
    {"runtime.freeSomeWbufs", GO_HOOK_SWEPT, OP_NONE, 0},
    {"runtime.newm1", GO_HOOK_THREAD_STARTS, OP_NONE, NEEDED},
    {"runtime.newm1", GO_HOOK_THREAD_STARTED, OP_NONE, NEEDED | RETURNS},
    {"runtime.fatal", GO_HOOK_FATAL, OP_NONE, 0},
    {"runtime.fatalpanic", GO_HOOK_PANIC, OP_NONE, 0},
    {"runtime.raceSymbolizeCode", GO_HOOK_RACE, OP_NONE, 0},
    {"runtime.procyield", GO_HOOK_SPIN, OP_NONE, ASSEMBLY},
    {"runtime.procyieldAsm", GO_HOOK_SPIN, OP_NONE, ASSEMBLY},
    {"runtime.nanotime1", GO_HOOK_CLOCK, OP_NONE, ASSEMBLY},
    {"time.now", GO_HOOK_NOW, OP_NONE, ASSEMBLY},
    {"runtime.cputicks", GO_HOOK_CYCLES, OP_NONE, ASSEMBLY},
    /* The vDSO's stand-ins would run on a thread's own small stack. */
    {"runtime.vdsoauxv", GO_HOOK_SKIP, OP_NONE, 0},
};

/* With -race, these are calls and not instructions. */
static const struct row atomic_load = {"sync/atomic.Load", GO_HOOK_OPERATION, OP_LOAD, WRAPPER};
static const struct row atomic_other = {"sync/atomic.", GO_HOOK_OPERATION, OP_ATOMIC, WRAPPER};

struct reading {
    struct flow *flow;
    GArray *probes;
    struct go_program program;
    struct go_function new_goroutine;
    struct go_function new_channel;
    bool is_found[G_N_ELEMENTS(rows)];
};

/* A function that needs more stack starts again once it has that, so its hook comes after the
 * check. Nothing has been pushed by then. */
static uint32_t after_stack_check(struct flow *flow, const struct go_function *function)
{
    enum { MOST_INSTRUCTIONS = 3, REGISTER_G = 14, STACK_GUARD = 16 };
    struct instruction instruction;
    uint32_t address = function->range.start;
    for (int i = 0; i < MOST_INSTRUCTIONS + 1; i++, address = instruction_end(&instruction)) {
        const uint8_t *bytes = flow_decode_at(flow, address, &instruction);
        if (!bytes)
            break;
        const struct effects effects = decode_effects(flow->decoder, bytes, &instruction);
        if (effects.registers_written >> REGISTER_SP & 1)
            break;
        if (effects.operation == OP_LOAD && effects.operand.base == REGISTER_G &&
            effects.operand.displacement >= STACK_GUARD &&
            flow_decode_at(flow, instruction_end(&instruction), &instruction) &&
            instruction.kind == KIND_BRANCH)
            return instruction_end(&instruction);
    }
    return function->range.start;
}

static void add_probes(struct reading *reading, const struct go_function *function,
                       const struct row *row)
{
    struct go_probe probe = {function->range.start, row->hook, row->operation};
    if (!(row->flags & RETURNS)) {
        probe.address = after_stack_check(reading->flow, function);
        g_array_append_val(reading->probes, probe);
        return;
    }
    for (struct instruction instruction; probe.address < function->range.end &&
                                         flow_decode_at(reading->flow, probe.address, &instruction);
         probe.address = instruction_end(&instruction))
        if (instruction.kind == KIND_RETURN)
            g_array_append_val(reading->probes, probe);
}

static void read_function(struct reading *reading, const struct go_function *function,
                          const char *file)
{
    const char *name = function->name;
    const unsigned form = g_str_has_suffix(file, ".s")    ? ASSEMBLY
                          : g_str_has_suffix(file, ".go") ? 0
                                                          : WRAPPER;
    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
        if ((rows[i].flags & (ASSEMBLY | WRAPPER)) == form && strcmp(rows[i].name, name) == 0) {
            reading->is_found[i] = true;
            add_probes(reading, function, &rows[i]);
        }
    }
    if (form == WRAPPER && g_str_has_prefix(name, atomic_other.name) && !strchr(name, '('))
        add_probes(reading, function,
                   g_str_has_prefix(name, atomic_load.name) ? &atomic_load : &atomic_other);
    if (form == WRAPPER)
        return;
#define X(field, wanted)           \
    if (strcmp(name, wanted) == 0) \
        reading->program.field = function->range.start;
    GO_FUNCTIONS(X)
#undef X
    if (strcmp(name, "runtime.malg") == 0)
        reading->new_goroutine = *function;
    if (strcmp(name, "runtime.makechan") == 0)
        reading->new_channel = *function;
}

/* Appends an entry that starts with its address, unless it says what the last one does. */
static void append_change(struct buffer *table, const void *entry, size_t size)
{
    const size_t address = sizeof(uint32_t);
    if (table->size == 0 || memcmp(table->bytes + table->size - size + address,
                                   (const char *)entry + address, size - address) != 0)
        buffer_append(table, entry, size);
}

static void add_frames(struct buffer *frames, const struct go_table *table,
                       const struct go_function *function)
{
    if (function->ends_stack) {
        append_change(frames, &(struct patch_frame){.address = function->range.start},
                      sizeof(struct patch_frame));
        return;
    }
    for (struct go_reader reader = go_series_open(table, function, GO_FRAME_SIZE);
         go_series_next(&reader) && reader.range.start < function->range.end;)
        append_change(frames,
                      &(struct patch_frame){.address = reader.range.start,
                                            .offset = ((uint32_t)reader.value + sizeof(uint64_t)) &
                                                      INT32_MAX},
                      sizeof(struct patch_frame));
}

static bool is_understood(struct reading *reading)
{
    const struct go_program *program = &reading->program;
    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++)
        if (rows[i].flags & NEEDED && !reading->is_found[i])
            return false;
    return program->async_preempt && program->yield &&
           go_fields_read(&reading->program, reading->flow, &reading->new_goroutine,
                          &reading->new_channel);
}

void go_program_read(const struct go_table *table, struct flow *flow,
                     struct buffer layout[LAYOUT_TABLES], GArray *probes)
{
    struct reading reading = {.flow = flow, .probes = probes};
    uint32_t end = 0;
    struct go_function function;
    for (uint32_t i = 0; go_function_get(table, i, &function); i++) {
        const char *file = go_function_file(table, &function);
        if (function.range.start == function.range.end)
            continue;
        if (!*file) /* C that Go's own linker has put among it */
            append_change(&layout[LAYOUT_FRAMES],
                          &(struct patch_frame){.address = function.range.start},
                          sizeof(struct patch_frame));
        append_change(&layout[LAYOUT_GO_CODE],
                      &(struct go_range){function.range.start,
                                         *file ? go_code_of(table, function.name, file) : GO_NONE},
                      sizeof(struct go_range));
        add_frames(&layout[LAYOUT_FRAMES], table, &function);
        read_function(&reading, &function, file);
        end = function.range.end;
    }
    buffer_append(&layout[LAYOUT_GO_CODE], &(struct go_range){end, GO_NONE},
                  sizeof(struct go_range));
    buffer_append(&layout[LAYOUT_FRAMES], &(struct patch_frame){.address = end},
                  sizeof(struct patch_frame));
    reading.program.is_understood = is_understood(&reading);
    buffer_append(&layout[LAYOUT_GO_PROGRAM], &reading.program, sizeof reading.program);
    for (guint i = probes->len; !reading.program.is_understood && i-- > 0;)
        if (g_array_index(probes, struct go_probe, i).hook < GO_HOOK_SPIN)
            g_array_remove_index(probes, i);
}

void go_program_give_up(struct buffer layout[LAYOUT_TABLES])
{
    ((struct go_program *)(void *)layout[LAYOUT_GO_PROGRAM].bytes)->is_understood = false;
}
