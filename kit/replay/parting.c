#include "parting.h"

#include "base/message.h"
#include "base/quote.h"
#include "explain/code/locator.h"
#include "finding/finding.h"
#include "finding/words.h"

#include <inttypes.h>

static char *parting_words(struct finding *places, struct locator *locator,
                           const struct parting_event *event)
{
    if (event->site == SITE_NONE)
        return g_strdup("had ended");
    g_autofree char *place = location_words(places, locate_site(locator, event->site));
    g_autofree char *shown = printable_text(place);
    return g_strdup_printf("had T%u at %s (%s)", event->thread + 1, shown,
                           operation_name(event->operation));
}

void parting_print(const struct parting *parting)
{
    if (!parting->differs)
        return;
    say("  a run that was repeated went differently, so a failure may not replay: the target "
        "depends on something that jostle does not control");
    if (!parting->is_located)
        return;
    struct finding *places = finding_new();
    struct locator *locator = locator_new(places);
    g_autofree char *first = parting_words(places, locator, &parting->first);
    g_autofree char *second = parting_words(places, locator, &parting->second);
    g_autofree char *before = parting_words(places, locator, &parting->before);
    locator_free(locator);
    finding_free(places);
    say("  the two parted at step %" PRIu64 ": one %s, and the other %s%s%s", parting->step, first,
        second, parting->step ? "; just before, both " : "", parting->step ? before : "");
}
