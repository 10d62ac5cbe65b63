#include "debugger.h"

#include "protocol/patch.h"
#include "runtime/base/text.h"

/* A line for each module: its bias, the address and size of its LAYOUT_FRAMES, and its path. Those
 * that find no room go without symbols. */
EXPORTED char jostle_entered_modules[64 << 10];

/* For a breakpoint: there is a new line. */
EXPORTED void jostle_module_entered(void);
__attribute__((noinline)) void jostle_module_entered(void)
{
    __asm__ volatile("" : : : "memory");
}

void debugger_announce(const struct module *module)
{
    static size_t used;
    if (!module)
        return;
    size_t size = 0;
    const void *frames = patch_layout(module->patch, LAYOUT_FRAMES, &size);
    used += text_format(jostle_entered_modules + used, sizeof jostle_entered_modules - used,
                        "%lu %lu %lu %s\n", module->bias, (uintptr_t)frames, size, module->path);
    jostle_module_entered();
}
