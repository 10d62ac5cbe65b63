/* Drives rr, or its software-counter fork, from PATH. For the main thread. */
#ifndef JOSTLE_RR_H
#define JOSTLE_RR_H

#include <glib.h>
#include <stdbool.h>

enum rr_counters { RR_EITHER, RR_HARDWARE, RR_SOFTWARE };

/* An rr that has recorded and replayed a program on this machine. */
struct rr {
    char *path;
    char *version;
    enum rr_counters counters; /* never RR_EITHER */
};

typedef struct rr rr_t; /* for g_autoptr */

/* NULL, with the cause and the remedy, if rr does not work here with such counters. */
struct rr *rr_probe(enum rr_counters wanted, GError **error);
void rr_free(struct rr *rr);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(rr_t, rr_free)

/* Software counters rewrite branches, which can collide with jostle's own rewriting. With fewer of
 * them a trace is as good, but running backwards through a long computation is slow. */
enum rr_counting { COUNT_EVERYWHERE, COUNT_IN_LIBC, COUNT_NOWHERE };

/* The words that go before a command to record it in `trace`, which must not exist. */
GStrv rr_record_words(const struct rr *rr, const char *trace, enum rr_counting counting);

/* Adds the words that begin a replay. */
void rr_add_replay_words(const struct rr *rr, GStrvBuilder *builder);

/* Copies into a trace every file that it refers to, and checks that it replays to its end. */
bool rr_pack_and_check(const struct rr *rr, const char *trace, unsigned seconds, GError **error);

/* The line of rr's output that says best why it failed. The caller frees it. */
char *rr_complaint(const char *output);

#endif
