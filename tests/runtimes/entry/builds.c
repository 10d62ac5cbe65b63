/* The other ways to link a program that has to be entered, and other languages. */
#include "system/entry/entry.h"

static const char *build(const char *compiler, const char *flags)
{
    assert_status(SHELL(formatted("%s -D_GNU_SOURCE -pthread -O2 -g -I '%s' '%s' %s -o habits",
                                  compiler, source_path("kit/include"), HABITS_SOURCE, flags)),
                  0);
    return scratch_path("habits");
}

static void check_with_symbols(const char *program)
{
    assert_habits_pass(program);
    assert_story_and_debugger_show_own_line(program);
    assert_faults_reach_it(program);
    assert_plug_in_works(program);
}

static void check_stripped(const char *program)
{
    assert_habits_pass(program);
    assert_wakeup_is_lost(program);
    assert_found("signal", "--runs", "200", "--no-shrink", "--", program, "trusts_a_wakeup");
    assert_found("signal", "--runs", "200", "--no-shrink", "--", program, "trusts_a_shared_wakeup");
    assert_found("signal", "--runs", "200", "--no-shrink", "--", program, "trusts_a_timed_wakeup");
    assert_controlled(SEARCH("--runs", "300", "--", program, "checks_every_wakeup"));
    assert_found("signal", "--runs", "30", "--no-shrink", "--", program, "takes_a_choice");
}

Test(entry, static_and_position_independent)
{
    check_with_symbols(build("cc", "-static-pie"));
}

Test(entry, static_and_stripped)
{
    check_stripped(build("cc", "-static -s"));
}

Test(entry, musl)
{
    check_with_symbols(build("musl-gcc", ""));
}

Test(entry, static_musl)
{
    check_with_symbols(build("musl-gcc", "-static"));
    /* Without pthread_cancel linked in, musl waits through another function. */
    assert_status(RUN("musl-gcc", "-static", "-O2",
                      source_path("repros/catalog/barrier_trusts_one_wakeup.c")),
                  0);
    assert_found("signal", "--runs", "50", "--no-shrink", "--", "./a.out");
}

Test(entry, static_musl_stripped)
{
    check_stripped(build("musl-gcc", "-static -s"));
}

Test(entry, a_library_that_musl_loads_has_sites)
{
    write_text("count.c", "int count; void add(void) { ++*(volatile int *)&count; }\n");
    write_text("main.c", "#include <dlfcn.h>\n#include <pthread.h>\n"
                         "int main(void) { void *library = dlopen(\"./count.so\", RTLD_NOW);\n"
                         "  void *(*add)(void *) = dlsym(library, \"add\"); pthread_t thread;\n"
                         "  pthread_create(&thread, 0, add, 0); add(0); pthread_join(thread, 0);\n"
                         "  return *(int *)dlsym(library, \"count\") != 2; }\n");
    assert_status(SHELL("musl-gcc -g -O2 -shared -fPIC count.c -o count.so; musl-gcc main.c"), 0);
    assert_contains(assert_found("exit", "--runs", "100", "--", "./a.out")->err, "count.c:1");
}

Test(entry, musl_locks_have_holders)
{
    write_text("main.c",
               "#include <pthread.h>\n#include <unistd.h>\n"
               "pthread_mutex_t journal; pthread_rwlock_t table; struct timespec soon;\n"
               "void *writer(void *p) { pthread_rwlock_wrlock(&table); sleep(1);\n"
               "  pthread_mutex_lock(&journal); return p; }\n"
               "void *gives_up(void *p) { clock_gettime(CLOCK_REALTIME, &soon); soon.tv_sec++;\n"
               "  pthread_mutex_timedlock(&journal, &soon); return p; }\n"
               "int main(void) { pthread_t t; pthread_create(&t, 0, writer, 0);\n"
               "  pthread_mutex_lock(&journal); pthread_create(&t, 0, gives_up, 0);\n"
               "  sleep(5); return pthread_rwlock_rdlock(&table); }\n");
    assert_status(SHELL("musl-gcc -g -O1 -static main.c"), 0);
    const char *report = assert_found("deadlock", "--runs", "1", "--", "./a.out")->err;
    assert_contains(report, "waits for `journal`, which T1 holds");
    assert_contains(report, "each waits for the next in the cycle");
}

Test(entry, static_cpp_with_exceptions)
{
    write_text("main.cpp",
               "#include <mutex>\n#include <stdexcept>\n#include <thread>\n"
               "std::mutex lock; std::once_flag once; volatile int count;\n"
               "void work(bool locks) {\n"
               "  try { std::call_once(once, [] { throw std::runtime_error(\"no\"); }); }\n"
               "  catch (const std::exception &) {}\n"
               "  std::unique_lock<std::mutex> held(lock); if (!locks) held.unlock();\n"
               "  count = count + 1; }\n"
               "int main(int argc, char **) { std::thread other(work, argc > 1); work(argc > 1);\n"
               "  other.join(); return count != 2; }\n");
    assert_status(SHELL("c++ -O1 -g -static -pthread main.cpp"), 0);
    assert_contains(assert_found("exit", "--runs", "300", "--", "./a.out")->err, "main.cpp:9");
    assert_controlled(SEARCH("--runs", "100", "--", "./a.out", "fixed"));
}

Test(entry, a_cancellation_runs_destructors_in_a_stripped_program)
{
    write_text(
        "main.cpp",
        "#include <pthread.h>\n#include <unistd.h>\n"
        "struct guard { int *done; ~guard() { *done = 1; } };\n"
        "void *wait(void *done) { guard held{(int *)done}; for (;;) pause(); }\n"
        "int main() { int done = 0; pthread_t other; pthread_create(&other, 0, wait, &done);\n"
        "  usleep(1000); pthread_cancel(other); pthread_join(other, 0); return !done; }\n");
    assert_status(SHELL("c++ -O1 -s -static -pthread main.cpp"), 0);
    assert_controlled(SEARCH("--runs", "30", "--", "./a.out"));
}

Test(entry, static_rust)
{
    write_text("main.rs",
               "use std::sync::atomic::{AtomicU32, Ordering::SeqCst};\n"
               "static COUNT: AtomicU32 = AtomicU32::new(0);\n"
               "fn add() { if std::env::args().len() > 1 { COUNT.fetch_add(1, SeqCst); } else {\n"
               "  COUNT.store(COUNT.load(SeqCst) + 1, SeqCst) } }\n"
               "fn main() { let other = std::thread::spawn(add); add(); other.join().unwrap();\n"
               "  assert!(std::env::current_exe().unwrap().ends_with(\"main\"));\n"
               "  assert_eq!(COUNT.load(SeqCst), 2); }\n");
    assert_status(SHELL("rustc -g -O -C target-feature=+crt-static main.rs"), 0);
    assert_contains(assert_found("exit", "--runs", "500", "--", "./main")->err, "main.rs:4");
    assert_controlled(SEARCH("--runs", "100", "--", "./main", "fixed"));
}
