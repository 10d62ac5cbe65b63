/* What a search says about its target, in the result object and in the exit status. */
#ifndef JOSTLE_VERDICT_H
#define JOSTLE_VERDICT_H

enum verdict {
    VERDICT_PASSED,       /* the runs were made, under control, and none failed */
    VERDICT_FAILED,       /* the target did something wrong, which Linux could make it do */
    VERDICT_INCONCLUSIVE, /* it ran, but that shows nothing */
    VERDICT_ERROR         /* jostle could not start the test */
};

/* `git bisect run` skips a commit that gives STATUS_ERROR. */
enum { STATUS_PASSED = 0, STATUS_FAILED = 1, STATUS_ERROR = 125 };

static inline const char *verdict_name(enum verdict verdict)
{
    static const char *const names[] = {"passed", "failed", "inconclusive", "error"};
    return names[verdict];
}

static inline int verdict_status(enum verdict verdict)
{
    static const int statuses[] = {STATUS_PASSED, STATUS_FAILED, STATUS_ERROR, STATUS_ERROR};
    return statuses[verdict];
}

#endif
