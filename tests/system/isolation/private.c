/* What a finding and its bundle must not hold. */
#include "support/support.h"

Test(private, only_quoted_source_and_no_part_of_a_secret)
{
    write_text("leak.c",
               "#include <stdio.h>\n#include <stdlib.h>\n#include <string.h>\n"
               "int main(void) {\n"
               "    dprintf(1, \"%.12s\\n\", strrchr(getenv(\"DB\"), ':') + 1); // passed\n"
               "    // neighbour\n"
               "    abort(); // quoted\n}\n");
    assert_status(RUN("cc", "-g", "leak.c", "-o", "leak"), 0);
    set_variable("DB", "pg://app:madeUpPassword@db.invalid/shop");
    const char *finding = finding_of(assert_found("signal", "--", "./leak"));
    assert_status(JOSTLE("bundle", finding, "--no-trace", "-o", "bundle.tar.gz"), 0);
    const char *all = SHELL(formatted("cat '%s'/*; tar -xzOf bundle.tar.gz", finding))->out;
    assert_contains(all, "// quoted");
    assert_contains(all, "${part of DB}");
    for (const char *const *part = WORDS("// passed", "// neighbour", "madeUp"); *part; part++)
        assert_lacks(all, *part);

    /* The checksum is the last eight bytes but four. */
    assert_status(SHELL("head -c -8 bundle.tar.gz >bad.tar.gz; printf 1234 >>bad.tar.gz\n"
                        "tail -c 4 bundle.tar.gz >>bad.tar.gz"),
                  0);
    assert_refused(JOSTLE("report", "bad.tar.gz"), "checksum");
}

/* Where rr works, this also shows that the bundle gets no trace. */
Test(private, no_secret_in_the_path_of_a_folder_a_module_or_a_source)
{
    write_text("stop.c", "#include <stdlib.h>\n#include <unistd.h>\n"
                         "int main(void) { if (!access(\"stop.c\", F_OK)) abort(); }\n");
    set_variable("JOB_TOKEN", "madeUp931Token");
    const char *finding = finding_of(SHELL(
        "mkdir job-$JOB_TOKEN; mv stop.c job-*; out=$PWD/out; cd job-*; cc -g stop.c -o stop\n"
        "jostle run --json --out $out -- $PWD/stop"));
    assert_status(JOSTLE("replay", finding), 1);
    assert_status(JOSTLE("bundle", finding, "-o", "bundle.tar.gz"), 0);
    const char *all = SHELL(formatted("cat '%s'/*; tar -xzOf bundle.tar.gz", finding))->out;
    assert_contains(all, "job-${jostle:JOB_TOKEN}/stop.c");
    assert_lacks(all, "madeUp");
    assert_lacks(SHELL("tar -tzf bundle.tar.gz")->out, "rr-trace");
}
