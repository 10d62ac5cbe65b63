/* What the parts of the judge share. */
#ifndef JOSTLE_JUDGE_FILES_H
#define JOSTLE_JUDGE_FILES_H

#include "judge.h"

/* One path of one call. */
struct use {
    enum path_use kind;
    long folder;
    const char *path; /* NULL if the call is on `folder` itself */
    bool follows;
    bool may_change;
    bool is_ioctl;
    bool is_watch;
    bool is_redirected; /* set by the judge: the call must be given `found->actual` instead */
    long open_flags;
    struct destination *found;
};

enum ruling judge_uses(struct judge *judge, struct use *uses, size_t count);
enum ruling judge_in_copies(struct judge *judge, struct use *uses, size_t count);

/* Fills in `found`, which the rest need. */
void use_find(struct judge *judge, struct use *use);

/* Whether it is of a terminal, a pipe, a process's settings or the like, and not of a file. */
bool use_is_of_kernel(const struct use *use);
enum ruling use_judge_kernel(struct judge *judge, const struct use *use);

/* False also if the call will fail for what is or is not there. */
bool use_changes(const struct use *use);

/* For opening a real FIFO or device to write. */
enum ruling use_judge_special(struct judge *judge, const struct use *use);

#endif
