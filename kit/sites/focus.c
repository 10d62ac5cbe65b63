#include "sites.h"

struct focus {
    struct arming *arming;
};

struct focus *focus_new(const char *const *filters)
{
    struct focus *focus = g_new0(struct focus, 1);
    focus->arming = arming_new(filters);
    return focus;
}

void focus_free(struct focus *focus)
{
    arming_unref(focus->arming);
    g_free(focus);
}

struct arming *focus_arming(struct focus *focus, uint32_t *log_capacity)
{
    *log_capacity = 0;
    return arming_ref(focus->arming);
}

void focus_learn(struct focus *focus G_GNUC_UNUSED, const struct run_result *result G_GNUC_UNUSED)
{
}
