/* What jostle could not watch makes a search inconclusive, whatever else it did watch. */
#include "verdicts.h"

#define THREADS target_path("search/lazy_table")

static const char *program_of(const char *name, const char *options, const char *text)
{
    write_text("program.c", text);
    assert_status(SHELL(formatted("cc -w %s program.c -o %s", options, name)), 0);
    return formatted("./%s", name);
}

Test(unwatched, free_threads_beside_controlled_ones)
{
    const char *both = formatted("%s fixed; %s", THREADS, target_path("verdicts/static"));
    require_doubt(SEARCH("--runs", "2", SCRIPT(formatted("%s thread; :", both))), "had threads");
    assert_passes("--runs", "2", SCRIPT(formatted("%s; :", both)));
}

Test(unwatched, a_process_in_its_parents_memory)
{
    const char *program = program_of("sharing", "-D_GNU_SOURCE",
                                     "#include <sched.h>\n#include <sys/wait.h>\n"
                                     "static char stack[1 << 16];\n"
                                     "static int work(void *none) { return 0; }\n"
                                     "int main(void) {\n"
                                     "    clone(work, stack + sizeof stack, CLONE_VM | "
                                     "CLONE_CHILD_CLEARTID | SIGCHLD, 0, 0, 0, stack);\n"
                                     "    return wait(0) < 0; }\n");
    require_doubt(SEARCH("--runs", "2", "--", program), "in its parent's memory");
}

Test(unwatched, the_trampoline_of_a_nested_function_is_no_generated_code)
{
    assert_passes(
        "--runs", "2", "--",
        program_of(
            "nested", "-Wl,-z,execstack",
            "#include <pthread.h>\n"
            "static void *work(void *given) { void *get(void) { return given; }\n"
            "    void *(*volatile call)(void) = get; return call(); }\n"
            "int main(void) { pthread_t t; pthread_create(&t, 0, work, 0); pthread_join(t, 0);\n"
            "    pthread_create(&t, 0, work, 0); return pthread_join(t, 0); }\n"));
}

/* ThreadSanitizer starts a thread of its own along with the program's first. */
Test(unwatched, a_stop_is_seen_though_a_sanitizers_thread_is_slow_to_stop)
{
    assert_passes(
        "--runs", "20", "--",
        program_of("stopped", "-fsanitize=thread",
                   "#include <pthread.h>\n#include <signal.h>\n#include <sys/wait.h>\n#include "
                   "<unistd.h>\n"
                   "static void *rest(void *none) { pause(); return none; }\n"
                   "int main(void) { int ends[2], status; pipe(ends); const pid_t child = fork();\n"
                   "    if (!child) { pthread_t t; pthread_create(&t, 0, rest, 0);\n"
                   "        write(ends[1], \"\", 1); pause(); }\n"
                   "    read(ends[0], &status, 1); kill(child, SIGSTOP);\n"
                   "    waitpid(child, &status, WUNTRACED); kill(child, SIGKILL);\n"
                   "    return wait(0) < 0 || !WIFSTOPPED(status); }\n"));
}

Test(unwatched, threads_in_code_with_neither_unwind_tables_nor_symbols)
{
    const char *text = "#include <pthread.h>\n"
                       "static void *work(void *none) { return none; }\n"
                       "int main(void) { pthread_t t; pthread_create(&t, 0, work, 0);\n"
                       "    return pthread_join(t, 0); }\n";
    require_doubt(
        SEARCH("--runs", "2", "--", program_of("bare", "-s -fno-asynchronous-unwind-tables", text)),
        "neither unwind tables nor symbols");
    assert_passes("--runs", "2", "--", program_of("stripped", "-s", text));
    assert_passes("--runs", "2", "--",
                  program_of("named", "-fno-asynchronous-unwind-tables", text));
}

#define LEAKY                                    \
    "#include <stdlib.h>\n#include <unistd.h>\n" \
    "int main(int argc) { for (int i = 0; i < 9; i++) malloc(99); if (argc > 1) _exit(0); }\n"

Test(unwatched, a_program_that_misses_its_check_for_leaks)
{
    const char *program = program_of("test", "-fno-builtin", LEAKY);
    require_doubt(SEARCH("--leaks", "--runs", "2", "--", program, "abruptly"), "never checked");
    assert_found("leak", "--leaks", "--runs", "2", SCRIPT("./test; :"));
    assert_passes("--leaks", "--runs", "2", "--", "bash", "-c", "ls | sort | sed 1d");
}

Test(unwatched, an_installed_program_is_checked_for_leaks, .init = require_namespaces)
{
    program_of("leaky", "-fno-builtin", LEAKY);
    const struct outcome *outcome = RUN("unshare", "-Urm", "sh", "-ec",
                                        "mount --bind leaky /usr/bin/tsort\n"
                                        "jostle run --json --leaks --runs 2 -- sh -c 'tsort; :'");
    assert_status(outcome, 1);
    cr_assert_str_eq(result_string(outcome, "kind"), "leak");
}
