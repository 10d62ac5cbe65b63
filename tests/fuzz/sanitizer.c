/* A sanitizer's output: it must be read and explained, whatever it holds. */
#include "explain/sanitizer.h"
#include "explain/tell/explain.h"
#include "finding/finding.h"
#include "finding/schema.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static uint32_t locate(void *context, const char *module, uint64_t address)
{
    struct finding *finding = context;
    if (address % 3 == 0)
        return INDEX_NONE;
    struct finding_location *location = FINDING_ADD(finding->locations, location);
    for (uint64_t i = 1; i < address % 3; i++)
        *FINDING_ADD(location->frames, frame) = (struct finding_frame){
            .function = g_strdup(module), .file = g_strdup("a.c"), .line = 1};
    return finding->locations->len - 1;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(finding_t) finding = finding_new();
    finding->failure.kind = FAILURE_SANITIZER;
    sanitizer_read(finding, (const char *)data, size, locate, finding);
    explain(finding, NULL);
    if (!schema_check_indexes(finding, NULL) || finding->story->len == 0)
        abort();
    return 0;
}
