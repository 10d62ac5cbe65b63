/* A finding must replay under another build of jostle: see tests/other_build.mk. */
#include "support/support.h"

static const char *install_other_build(void)
{
    assert_status(RUN("sh", "-ec",
                      "mkdir other; cp -r \"$0/bin\" \"$0/lib\" other; cp \"$1\" other/lib",
                      built_path("."), built_path("tests/other/libjostle.so")),
                  0);
    return scratch_path("other/bin/jostle");
}

Test(other_build, replays_each_schedule_of_a_program_that_looks_between_calls)
{
    const char *other = install_other_build();
    const struct outcome *found = assert_found("exit", "--keep-going", "--runs", "30",
                                               "--no-shrink", "--", target_path("residue"));
    const json_t *failures = json_object_get(found->result, "failures");
    cr_assert_gt(json_array_size(failures), 3);
    for (size_t i = 0; i < json_array_size(failures); i++) {
        const json_t *failure = json_array_get(failures, i);
        const struct outcome *replayed =
            RUN(other, "replay", "--json", json_string_value(json_object_get(failure, "finding")));
        cr_assert_eq(result_integer(replayed, "reproduced"), 1, "%s", replayed->description);
    }
}
