#include "rota.h"

struct row {
    struct place last; /* the thread's last occurrence at the site */
    uint32_t values;
};

void rota_add(struct rota *rota, const struct run_result *result, const struct visit *visit,
              uint32_t values)
{
    const struct row row = {{visit->site, result->threads[visit->thread].id, visit->count}, values};
    if (!rota->rows)
        rota->rows = g_array_new(FALSE, FALSE, sizeof row);
    g_array_append_val(rota->rows, row);
}

bool rota_is_empty(const struct rota *rota)
{
    return !rota->rows || rota->rows->len == 0;
}

struct place rota_next(struct rota *rota, uint32_t *value)
{
    const struct row row = g_array_index(rota->rows, struct row, rota->row);
    const struct place place = {row.last.site, row.last.thread, rota->occurrences_done + 1};
    *value = ++rota->values_done;
    if (*value < row.values)
        return place;
    rota->values_done = 0;
    if (row.last.occurrence > place.occurrence)
        g_array_index(rota->rows, struct row, rota->kept++) = row;
    if (++rota->row == rota->rows->len) {
        g_array_set_size(rota->rows, rota->kept);
        rota->row = rota->kept = 0;
        rota->occurrences_done++;
    }
    return place;
}

void rota_clear(struct rota *rota)
{
    g_clear_pointer(&rota->rows, g_array_unref);
}
