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
