/* Searches as on machines that lack some of the kernel's means of isolation. */
#ifndef JOSTLE_TEST_MACHINES_H
#define JOSTLE_TEST_MACHINES_H

#include "support/support.h"

struct machine {
    const char *lacks; /* as for tests/targets/isolation/lacking.c */
    bool unprivileged;
};

/* Runs a script in the folder "work". In it `search` is a search of three runs, and the programs of
 * tests/targets/isolation are on PATH. */
static inline const struct outcome *on_machine(struct machine machine, const char *script)
{
    if (!strstr(machine.lacks, "namespaces"))
        require_namespaces();
    if (!file_exists("bin"))
        assert_status(SHELL(formatted("mkdir bin; cd '%s'; cp lacking habits reaching "
                                      "reaching_static '%s'",
                                      target_path("isolation"), scratch_path("bin"))),
                      0);
    const char *whole = formatted(
        "PATH=$PWD/bin:$PATH; mkdir -p work; cd work; export HERE=$(pwd -P); out=$HERE/../out\n"
        "search() { lacking '%s' jostle run --json --seed 1 --jobs 1 --runs 3 --out $out "
        "\"$@\"; }\n"
        "%s",
        machine.lacks, script);
    return INVOKE(.argv = WORDS("sh", "-ec", whole), .unprivileged = machine.unprivileged);
}

/* All that can be seen of the files in "work". */
static inline const char *state_of_work(struct machine machine)
{
    return on_machine(machine, "find . -printf '%p %y %m %s %n %T@\\n' | sort; lsattr -R || :")
        ->out;
}

#endif
