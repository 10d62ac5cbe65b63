/* Every call that can wait has a twin with its wakeup left out, which jostle must report as a
 * deadlock. The runtime's own table says which calls those are. */
#include "runtime/calls/table.h"
#include "support/support.h"

#include <dlfcn.h>
#include <string.h>

#define TWINS target_path("waits/twins")

/* Side by side, since each hang is also awaited without jostle for a while. */
static void search_every_twin(void)
{
    set_variable("TWINS", TWINS);
    assert_status(SHELL("\"$TWINS\" | cut -d ' ' -f 2 | xargs -P 12 -I NAME sh -c '"
                        "jostle run --json --jobs 1 --seed 1 --runs 1 --no-shrink --out NAME -- "
                        "\"$TWINS\" NAME >NAME.log 2>&1; :'"),
                  0);
}

static void assert_deadlocked(const char *name)
{
    const char *log = read_text(scratch_path(formatted("%s.log", name)));
    if (!strstr(log, "\"verdict\": \"passed\"") ||
        !strstr(RUN(TWINS, name)->out, "this kernel lacks the call"))
        assert_contains(log, "\"verdict\": \"failed\", \"kind\": \"deadlock\"");
}

Test(twins, a_wait_that_is_not_woken_is_a_deadlock)
{
    void *library = dlopen(built_path("lib/libjostle.so"), RTLD_NOW | RTLD_LOCAL);
    cr_assert_not_null(library, "%s", dlerror());
    const struct syscall_row *(*row_at)(size_t) = dlsym(library, "jostle_syscall_row");
    g_auto(GStrv) twins = g_strsplit(RUN(TWINS)->out, "\n", -1);
    search_every_twin();
    size_t tried = 0;
    const struct syscall_row *row = NULL;
    for (size_t i = 0; (row = row_at(i)); i++) {
        const size_t before = tried;
        for (char **twin = twins; *twin && (row->flags & CALL_WAITS); twin++) {
            if (g_str_has_prefix(*twin, formatted("%s ", row->name))) {
                assert_deadlocked(strchr(*twin, ' ') + 1);
                tried++;
            }
        }
        cr_assert(tried > before || !(row->flags & CALL_WAITS),
                  "%s can wait, so add it to tests/targets/waits/twins.c", row->name);
    }
    cr_assert_eq(tried + 1, g_strv_length(twins), "the row of some twin lacks CALL_WAITS");
}

Test(twins, each_sleeps_until_it_is_woken)
{
    assert_status(RUN(TWINS, "woken"), 0);
    assert_passes("--runs", "2", "--", TWINS, "woken");
}
