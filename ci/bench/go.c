/* How many runs a second a small Go test gets. */
#include "bench.h"

#include <stdio.h>

#define SMALL_TEST "./go.test -test.run=PricesFixed"

void bench_go(void)
{
    g_autofree char *go = g_find_program_in_path("go");
    if (!go) {
        printf("  skipped: go is not installed\n");
        return;
    }
    measure("sh -c 'out=$PWD; cd source/repros/go && go test -c -o \"$out/go.test\"'");
    const double plain = 1 / plain_seconds(SMALL_TEST);
    measure_pass("--runs 2 -- " SMALL_TEST); /* fills the cache */
    const struct measurement search = measure_pass("--time 1s -- " SMALL_TEST);
    show("rerun plainly", plain, "runs/s");
    show("under jostle", search.runs / search.seconds, "runs/s");
    show_at_least("ratio", search.runs / search.seconds / plain, "times", 2);
}
