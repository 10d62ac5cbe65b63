#include "suites.h"

const char suite_in_c[] =
    "#include <pthread.h>\n#include <unistd.h>\n"
    "static volatile int total;\n"
    "static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;\n"
    "static void *add(void *lock) {\n"
    "#ifdef FIXED\n    lock = &mutex;\n#endif\n"
    "    if (lock) pthread_mutex_lock(&mutex);\n"
    "    total = total + 1;\n"
    "    if (lock) pthread_mutex_unlock(&mutex);\n"
    "    return 0;\n}\n"
    "static int count(void *lock, int nap) {\n"
    "    pthread_t a, b;\n    total = 0;\n"
    "    pthread_create(&a, 0, add, lock);\n    pthread_create(&b, 0, add, lock);\n"
    "    if (nap) return usleep(20000) + total;\n"
    "    pthread_join(a, 0);\n    pthread_join(b, 0);\n    return total;\n}\n"
    "static int plain(void) { return 2; }\n"
    "static int racy(void) { return count(0, 0); }\n"
    "static int locked(void) { return count(&mutex, 0); }\n"
    "static int late(void) { return count(&mutex, 1); }\n"
    "static int broken(void) { return 3; }\n";

const char suite_in_python[] =
    "import contextlib, threading, time, unittest\n"
    "def count(lock, nap=0):\n"
    "    total = [0]\n"
    "    def add():\n"
    "        time.sleep(nap / 2)\n"
    "        with lock:\n"
    "            seen = total[0]\n"
    "            total[0] = seen + abs(1)\n"
    "    threads = [threading.Thread(target=add) for _ in range(2)]\n"
    "    for thread in threads: thread.start()\n"
    "    time.sleep(nap) if nap else [thread.join() for thread in threads]\n"
    "    return total[0]\n"
    "def plain(): return 2\n"
    "def racy(): return count(contextlib.nullcontext())\n"
    "def locked(): return count(threading.Lock())\n"
    "def late(): return count(threading.Lock(), 0.01)\n"
    "def broken(): return 3\n";

const char suite_in_ruby[] = "def one = 1\n"
                             "def count(lock, nap = nil)\n"
                             "  total = 0\n"
                             "  add = proc do\n"
                             "    seen = total\n"
                             "    total = seen + one\n"
                             "  end\n"
                             "  threads = Array.new(2) do\n"
                             "    Thread.new do\n"
                             "      sleep(nap / 2) if nap\n"
                             "      lock ? lock.synchronize(&add) : add.call\n"
                             "    end\n"
                             "  end\n"
                             "  nap ? sleep(nap) : threads.each(&:join)\n"
                             "  total\n"
                             "end\n"
                             "def plain = 2\n"
                             "def racy = count(nil)\n"
                             "def locked = count(Mutex.new)\n"
                             "def late = count(Mutex.new, 0.02)\n"
                             "def broken = 3\n";

const char suite_in_rust[] =
    "#![cfg(test)]\n"
    "use std::sync::atomic::{AtomicU32, Ordering::SeqCst};\n"
    "static TOTAL: AtomicU32 = AtomicU32::new(0);\n"
    "fn count(atomic: bool, nap: bool) -> u32 {\n"
    "    let add = move || match atomic {\n"
    "        true => drop(TOTAL.fetch_add(1, SeqCst)),\n"
    "        false => TOTAL.store(TOTAL.load(SeqCst) + 1, SeqCst),\n"
    "    };\n"
    "    let threads = [std::thread::spawn(add), std::thread::spawn(add)];\n"
    "    match nap {\n"
    "        true => std::thread::sleep(std::time::Duration::from_millis(20)),\n"
    "        false => threads.into_iter().for_each(|thread| thread.join().unwrap()),\n"
    "    }\n"
    "    TOTAL.load(SeqCst)\n}\n"
    "fn plain() -> u32 { 2 }\n"
    "fn racy() -> u32 { count(false, false) }\n"
    "fn locked() -> u32 { count(true, false) }\n"
    "fn late() -> u32 { count(true, true) }\n"
    "fn broken() -> u32 { 3 }\n";

static const struct {
    const char *function;
    const char *diagnosis;
} special[SUITE_TESTS] = {[7] = {"racy", "race"},
                          [10] = {"locked", NULL},
                          [13] = {"late", "timing"},
                          [20] = {"locked", NULL},
                          [21] = {"broken", "always"}};

static const char *filled(const char *text, int number)
{
    g_autoptr(GString) result = g_string_new(text);
    const char *function = special[number].function;
    g_string_replace(result, "NAME", formatted("t%02d", number), 0);
    g_string_replace(result, "FUNCTION", function ? function : "plain", 0);
    return formatted("%s", result->str);
}

void write_suite(const char *path, const char *head, const char *test, const char *tail)
{
    g_autoptr(GString) text = g_string_new(head);
    for (int i = 0; i < SUITE_TESTS; i++)
        g_string_append_printf(text, "%s\n", filled(test, i));
    write_text(path, g_string_append(text, tail)->str);
}

const struct outcome *suite_with(const char *const *arguments)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_add_many(builder, "jostle", "suite", "--json", "--jobs", "1", "--seed", "1",
                            "--time", "0", "--runs", "120", NULL);
    g_strv_builder_addv(builder, (const char **)arguments);
    g_auto(GStrv) words = g_strv_builder_end(builder);
    return INVOKE(.argv = (const char *const *)words);
}

const char *entry_text(const json_t *entry, const char *key)
{
    const char *text = json_string_value(json_object_get(entry, key));
    return text ? text : "";
}

json_t *suite_entry(const struct outcome *outcome, const char *name)
{
    const json_t *tests = json_object_get(outcome->result, "tests");
    for (size_t i = 0; i < json_array_size(tests); i++)
        if (g_str_equal(entry_text(json_array_get(tests, i), "name"), name))
            return json_array_get(tests, i);
    cr_assert_fail("no test is named %s: %s", name, outcome->description);
    return NULL;
}

const char *suite_names(const struct outcome *outcome)
{
    const json_t *tests = json_object_get(outcome->result, "tests");
    cr_assert(tests, "%s", outcome->description);
    g_autoptr(GString) names = g_string_new(NULL);
    for (size_t i = 0; i < json_array_size(tests); i++)
        g_string_append_printf(names, "%s%s", i ? " " : "",
                               entry_text(json_array_get(tests, i), "name"));
    return formatted("%s", names->str);
}

void assert_suite_judged(const struct outcome *outcome, const char *name)
{
    assert_status(outcome, 1);
    cr_assert_eq(json_array_size(json_object_get(outcome->result, "tests")), SUITE_TESTS, "%s",
                 outcome->description);
    for (int i = 0; i < SUITE_TESTS; i++) {
        const json_t *entry = suite_entry(outcome, filled(name, i));
        const char *diagnosis = special[i].diagnosis ? special[i].diagnosis : "";
        const json_int_t runs = json_integer_value(json_object_get(entry, "runs"));
        cr_assert(g_str_equal(entry_text(entry, "verdict"), *diagnosis ? "failed" : "passed") &&
                      g_str_equal(entry_text(entry, "diagnosis"), diagnosis) &&
                      (*diagnosis || (runs > 1) == (special[i].function != NULL)),
                  "test %d: %s", i, outcome->description);
    }
    assert_replays(scratch_path(entry_text(suite_entry(outcome, filled(name, 7)), "finding")), 2);
}
