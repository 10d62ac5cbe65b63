/* The real process table, read from /proc. Moments are in nanoseconds from boot. */
#ifndef LOAD_GATE_PROCESS_TABLE_H
#define LOAD_GATE_PROCESS_TABLE_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

enum { PROCESS_NAME_SIZE = 16 };

struct process {
    pid_t pid, parent;
    char name[PROCESS_NAME_SIZE];
    bool ended; /* a zombie */
    int64_t started;
};

struct process_list {
    struct process *items; /* the caller frees these */
    size_t count;
};

int64_t process_table_uptime(void);

/* Parses the text of /proc/PID/stat. Returns false when it is something else. */
bool process_parse(const char *text, struct process *process);

/* Returns false when there is no such process. */
bool process_table_find(pid_t pid, struct process *process);

/*
 * The children of a single-threaded PARENT, at a cost that other processes do not change. A parent
 * that has some child throughout the call never appears to have none.
 */
struct process_list process_table_children(pid_t parent);

struct process_list process_table_all(void);

#endif
