/* The reports are real ones, which are also the fuzzer's seeds. */
#include "explain/sanitizer.h"
#include "explain/tell/explain.h"
#include "finding_sample.h"

/* Every address in the program is on the line that its last two digits give. */
static uint32_t locate(void *context, const char *module, uint64_t address)
{
    struct finding *finding = context;
    if (module ? !g_str_has_suffix(module, "program") : address >> 44 != 5)
        return INDEX_NONE;
    struct finding_location *location = FINDING_ADD(finding->locations, location);
    location->module = 0;
    *FINDING_ADD(location->frames, frame) = (struct finding_frame){
        .function = g_strdup("work"), .file = g_strdup("a.c"), .line = address & 0xff};
    return finding->locations->len - 1;
}

static struct finding *read_report(const char *name)
{
    struct finding *finding = sample_empty(FAILURE_SANITIZER);
    const char *report = read_text(source_path(formatted("tests/fuzz/sanitizer/%s.txt", name)));
    sanitizer_read(finding, report, strlen(report), locate, finding);
    explain(finding, NULL);
    if (g_str_has_suffix(name, "-named")) {
        cr_assert(g_str_has_prefix(report, finding->sanitizer.text), "%s", finding->sanitizer.text);
    } else {
        assert_lacks(finding->sanitizer.text, "program+0x");
        assert_contains(finding->sanitizer.text, "libc.so.6+0x");
    }
    return finding;
}

static const char *sentence(const struct finding *finding, guint index)
{
    cr_assert_lt(index, finding->story->len);
    return FINDING_ITEM(finding->story, sentence, index)->text;
}

Test(finding_sanitizer, use_after_free)
{
    g_autoptr(finding_t) finding = read_report("gcc-address");
    cr_assert_str_eq(sentence(finding, 0),
                     "AddressSanitizer: heap-use-after-free: READ of size 4 at a.c:62.");
    cr_assert_str_eq(sentence(finding, 1), "That memory was freed at a.c:2.");
    assert_contains(finding->sanitizer.text, "\n    #0 work  a.c:62\n");
}

Test(finding_sanitizer, data_race)
{
    g_autoptr(finding_t) finding = read_report("clang-thread");
    cr_assert_str_eq(sentence(finding, 0),
                     "ThreadSanitizer: data race: Write of size 4 at a.c:208.");
    cr_assert_str_eq(sentence(finding, 1), "Previous write of size 4 at a.c:20.");
    assert_contains(finding->sanitizer.text, "Location is global work");
    assert_contains(finding->sanitizer.text, "SUMMARY: ThreadSanitizer: data race work  a.c:208\n");
}

Test(finding_sanitizer, undefined_behaviour)
{
    g_autoptr(finding_t) finding = read_report("gcc-undefined");
    cr_assert_str_eq(sentence(finding, 0), "runtime error: signed integer overflow: 2147483647 + 1 "
                                           "cannot be represented in type 'int' at a.c:138.");
}

Test(finding_sanitizer, reports_that_are_already_symbolized_keep_their_words)
{
    g_autoptr(finding_t) address = read_report("gcc-address-named");
    cr_assert_str_eq(sentence(address, 0),
                     "AddressSanitizer: heap-use-after-free: READ of size 4 at a.c:62.");
    cr_assert_str_eq(sentence(address, 1), "That memory was freed at a.c:2.");
    g_autoptr(finding_t) thread = read_report("gcc-thread-named");
    assert_contains(sentence(thread, 0), "ThreadSanitizer: data race: ");
    assert_contains(sentence(thread, 1), " of size 4 at a.c:");
}
