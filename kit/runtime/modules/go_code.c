#include "go_code.h"

#include "protocol/arch/kernel.h"
#include "runtime/arch/go_frames.h"
#include "runtime/base/notes.h"
#include "runtime/base/upcalls.h"

#include <sys/mman.h>

const struct go_program *go_program;
uintptr_t go_bias;

static const struct go_range *ranges;
static size_t ranges_size;

void *go_reserve(size_t size)
{
    upcalls.spoil_reuse();
    const long memory = KERNEL(SYS_mmap, NULL, size, PROT_READ | PROT_WRITE,
                               MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
    if (kernel_failed(memory))
        run_abandon("cannot reserve %lu MB of addresses for a Go program; check `ulimit -v`",
                    size >> 20);
    return (void *)memory;
}

void go_code_start(const void *patch, uintptr_t bias)
{
    size_t size = 0;
    go_program = patch_layout(patch, LAYOUT_GO_PROGRAM, &size);
    if (!go_program)
        return;
    go_bias = bias;
    ranges = patch_layout(patch, LAYOUT_GO_CODE, &ranges_size);
    go_hook_stacks = go_reserve((size_t)GO_HOOK_STACKS << GO_HOOK_STACK_SHIFT);
    go_preempter = bias + go_program->async_preempt;
    if (!go_program->is_understood)
        note_once(NOTE_DOUBT, 0,
                  "jostle cannot follow the goroutines of the Go release that built the target; "
                  "build it with a release from 1.19 to 1.26");
}

bool go_code_is_unpatched(void)
{
    return go_program && !ranges;
}

enum go_code go_code_at(uintptr_t pc)
{
    const struct go_range *range = layout_find(ranges, ranges_size, sizeof *range, pc - go_bias);
    return range ? range->code : GO_NONE;
}
