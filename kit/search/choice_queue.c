#include "choice_queue.h"

struct row {
    struct place last; /* the thread's last occurrence at the site */
    uint32_t values;
};

void choice_queue_add(struct choice_queue *queue, const struct run_result *result,
                      const struct visit *visit, uint32_t values)
{
    const struct row row = {{visit->site, result->threads[visit->thread].id, visit->count}, values};
    if (!queue->rows)
        queue->rows = g_array_new(FALSE, FALSE, sizeof row);
    g_array_append_val(queue->rows, row);
}

bool choice_queue_is_empty(const struct choice_queue *queue)
{
    return !queue->rows || queue->rows->len == 0;
}

struct place choice_queue_next(struct choice_queue *queue, uint32_t *value)
{
    const struct row row = g_array_index(queue->rows, struct row, queue->row);
    const struct place place = {row.last.site, row.last.thread, queue->occurrences_done + 1};
    *value = ++queue->values_done;
    if (*value < row.values)
        return place;
    queue->values_done = 0;
    if (row.last.occurrence > place.occurrence)
        g_array_index(queue->rows, struct row, queue->kept++) = row;
    if (++queue->row == queue->rows->len) {
        g_array_set_size(queue->rows, queue->kept);
        queue->row = queue->kept = 0;
        queue->occurrences_done++;
    }
    return place;
}

void choice_queue_clear(struct choice_queue *queue)
{
    g_clear_pointer(&queue->rows, g_array_unref);
}
