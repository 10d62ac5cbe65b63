/* A finding's file, then a zero byte and its timeline's: whatever opens must render. */
#include "finding/finding.h"
#include "finding/format.h"
#include "reports/report.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const char *text = (const char *)data;
    const size_t length = strnlen(text, size);
    g_autoptr(finding_t) finding = finding_from_json(text, length, NULL);
    if (!finding)
        return 0;
    if (length < size)
        timeline_from_json(finding, text + length + 1, size - length - 1, NULL);
    g_autofree char *saved = finding_to_json(finding);
    g_autoptr(finding_t) again = finding_from_json(saved, strlen(saved), NULL);
    if (!again)
        abort();
    const struct finding *const findings[] = {finding};
    for (size_t i = 0; report_format_at(i); i++) {
        g_autofree char *report = report_render(report_format_at(i), findings, 1, NULL);
        if (!g_utf8_validate(report, -1, NULL) || strpbrk(report, "\033\r"))
            abort();
    }
    return 0;
}
