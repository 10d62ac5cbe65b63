/* Real, correct programs pass under the default injectors, with the right output in every run. */
#include "support/support.h"

static const char *script(const char *name)
{
    return source_path(formatted("tests/targets/programs/%s", name));
}

static void use_debian_packages(void)
{
    set_variable("PATH", "/usr/bin:/bin");
    set_variable("MAKEFLAGS", "");
    set_variable("MAKELEVEL", "0");
}

TestSuite(programs, .init = use_debian_packages);

#define assert_prints(output, runs, ...)                                                         \
    assert_passes("--runs", #runs, "--check", formatted("test \"$(cat)\" = '%s'", output), "--", \
                  __VA_ARGS__)

Test(programs, wrong_output_is_noticed)
{
    assert_found("check", "--runs", "1", "--check", "test \"$(cat)\" = 'a'", "--", "echo", "b");
}

Test(programs, python_threading)
{
    assert_prints("4950 4950", 20, "python3", script("threads.py"));
}

Test(programs, python_asyncio)
{
    assert_prints("A B C 3 45", 10, "python3", script("event_loop.py"));
}

Test(programs, python_multiprocessing)
{
    assert_prints("60 3 4950", 10, "python3", script("workers.py"));
}

Test(programs, python_subprocess)
{
    assert_prints("300000 -15 b", 20, "python3", script("children.py"));
}

/* The loop's registers and memory keep changing, so it does not look like a spin. */
Test(programs, a_timer_ends_an_interpreters_loop)
{
    write_text("loop.py", "import signal\n"
                          "signal.signal(signal.SIGALRM, lambda *_: exit(print('done')))\n"
                          "signal.alarm(1)\n"
                          "while True: pass");
    assert_prints("done", 1, "python3", "loop.py");
}

Test(programs, ruby)
{
    assert_prints("4950 late child", 20, "ruby", script("threads.rb"));
}

Test(programs, node)
{
    assert_prints("9999 42 hello child", 5, "node", script("workers.js"));
}

Test(programs, jvm)
{
    assert_status(RUN("javac", "-d", ".", script("Pool.java")), 0);
    assert_prints("4950 4950", 10, "java", "-cp", ".", "Pool");
}

Test(programs, openmp)
{
    assert_prints("4950 4 55", 100, target_path("programs_openmp"));
}

Test(programs, cxx)
{
    assert_prints("20 20", 200, target_path("programs_cxx"));
}

Test(programs, rust)
{
    assert_status(RUN("rustc", "-O", script("channels.rs")), 0);
    assert_prints("4950 100", 40, "./channels");
}

Test(programs, git_gc)
{
    assert_prints("3 0", 10, script("git_gc.sh"));
}

Test(programs, make)
{
    assert_prints("21", 30, "sh", "-c", "exec make -s -j4 -C \"$TMPDIR\" -f \"$0\"",
                  script("parallel.mk"));
}

Test(programs, pipeline)
{
    assert_prints("9999", 30, "sh", "-c", "seq 30000 | sort -r | uniq | head -n 1");
}

Test(programs, redis)
{
    assert_prints("40", 10, script("redis.sh"), "16399");
}
