#include "call_filter.h"

#include "guard/judge.h"
#include "protocol/arch/kernel.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <linux/audit.h>
#include <linux/fscrypt.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/file.h>
#include <sys/mman.h>

/* What is done with a call, as the place of that code after the search for the call's number. */
enum test {
    IF_OPEN_CHANGES = 0,
    IF_OPENAT_CHANGES = 2,
    IF_EXCLUSIVE = 4,
    IF_ADDRESSED = 6,
    IF_IOCTL_SETS = 8,
    IF_SHARES_FILE = 12,
    UNLESS_MARKED = 15,
    CATCH = 20,
    ALLOW = 21,
    UNKNOWN_CALL = 22,
    TESTS_LENGTH = 23
};

/* Calls from `first` up to that of the next range. */
struct range {
    uint32_t first;
    enum test test;
};

static enum test test_for_files(long number, bool catches_reading)
{
    const enum path_use use = path_call(number)->paths[0].use;
    if (number == SYS_flock || number == SYS_ioctl)
        return number == SYS_flock ? IF_EXCLUSIVE : IF_IOCTL_SETS;
    if (catches_reading)
        return use && number != SYS_fstat ? UNLESS_MARKED : ALLOW;
    if (number == SYS_open || number == SYS_openat)
        return number == SYS_open ? IF_OPEN_CHANGES : IF_OPENAT_CHANGES;
    return use >= PATH_OPENS ? UNLESS_MARKED : ALLOW;
}

static bool could_show_view(long number)
{
    const struct path_call *call = path_call(number);
    return call->paths[0].use == PATH_OPENS || call->paths[0].use == PATH_WRITES ||
           call->paths[1].use;
}

static enum test test_for(long number, uint32_t guards, bool supervised)
{
    const bool keeps_servers = guards & NEED_SERVER;
    const bool keeps_files = (guards & NEED_FILES) || has_copies(guards);
    if (number >= KNOWN_CALLS)
        return keeps_files || keeps_servers ? UNKNOWN_CALL : ALLOW;
    if (call_sends_signal(number) || call_gets_ipc(number))
        return supervised ? UNLESS_MARKED : ALLOW;
    if (number == SYS_bind || number == SYS_connect)
        return supervised || (number == SYS_bind ? keeps_files : keeps_servers) ? UNLESS_MARKED
                                                                                : ALLOW;
    if (keeps_servers && number == SYS_sendto)
        return IF_ADDRESSED;
    if (keeps_servers &&
        (number == SYS_sendmsg || number == SYS_sendmmsg || number == SYS_io_uring_setup))
        return UNLESS_MARKED;
    if (supervised && has_view(guards) && number == SYS_mmap)
        return IF_SHARES_FILE;
    /* What is opened only to be read may be a FIFO. */
    if (supervised && has_view(guards) && could_show_view(number))
        return UNLESS_MARKED;
    return keeps_files ? test_for_files(number, supervised && has_copies(guards)) : ALLOW;
}

static void add(struct call_filter *filter, uint16_t code, uint32_t value)
{
    filter->code[filter->length++] = (struct sock_filter){code, 0, 0, value};
}

/* `yes` and `no` are places in the filter. */
static void add_jump(struct call_filter *filter, uint16_t test, uint32_t value, size_t yes,
                     size_t no)
{
    const size_t next = filter->length + 1U;
    filter->code[filter->length++] = (struct sock_filter){
        BPF_JMP | BPF_K | test, (uint8_t)(yes - next), (uint8_t)(no - next), value};
}

static void load_argument(struct call_filter *filter, size_t index)
{
    add(filter, BPF_LD | BPF_W | BPF_ABS,
        (uint32_t)(offsetof(struct seccomp_data, args) + index * sizeof(uint64_t)));
}

/* A binary search, of one jump fewer than there are ranges. */
static void add_search(struct call_filter *filter, const struct range *ranges, size_t count,
                       size_t tests)
{
    if (count == 1)
        return;
    const size_t low = count / 2, high = count - low;
    add_jump(filter, BPF_JGE, ranges[low].first,
             high == 1 ? tests + ranges[low].test : filter->length + low,
             low == 1 ? tests + ranges[0].test : filter->length + 1U);
    add_search(filter, ranges, low, tests);
    add_search(filter, ranges + low, high, tests);
}

/* In the order of enum test. */
static void add_tests(struct call_filter *filter, bool supervised)
{
    const size_t tests = filter->length, check = tests + UNLESS_MARKED, allow = tests + ALLOW;
    for (size_t flags = 1; flags <= 2; flags++) {
        load_argument(filter, flags);
        add_jump(filter, BPF_JSET, O_ACCMODE | O_CREAT | O_TRUNC, check, allow);
    }
    load_argument(filter, 1);
    add_jump(filter, BPF_JSET, LOCK_EX, check, allow);
    load_argument(filter, 5);
    add_jump(filter, BPF_JEQ, 0, allow, tests + CATCH);

    load_argument(filter, 1);
    add_jump(filter, BPF_JEQ, FS_IOC_SET_ENCRYPTION_POLICY, check, filter->length + 1U);
    add(filter, BPF_ALU | BPF_AND | BPF_K, (uint32_t)_IOC_DIRMASK << _IOC_DIRSHIFT);
    add_jump(filter, BPF_JEQ, _IOC_WRITE << _IOC_DIRSHIFT, check, allow);

    load_argument(filter, 3); /* mmap has no argument to spare for the mark */
    add_jump(filter, BPF_JSET, MAP_ANONYMOUS, allow, filter->length + 1U);
    add_jump(filter, BPF_JSET, MAP_SHARED, tests + CATCH, allow);

    add(filter, BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr));
    add(filter, BPF_MISC | BPF_TAX, 0);
    load_argument(filter, 5);
    add(filter, BPF_ALU | BPF_XOR | BPF_X, 0);
    add_jump(filter, BPF_JEQ, KERNEL_CALL_MARK, allow, tests + CATCH);

    add(filter, BPF_RET | BPF_K, supervised ? SECCOMP_RET_USER_NOTIF : SECCOMP_RET_ERRNO | EACCES);
    add(filter, BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
    add(filter, BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ENOSYS);
}

void call_filter_make(struct call_filter *filter, uint32_t guards, bool supervised)
{
    enum { OPENING_LENGTH = 3 };
    struct range ranges[KNOWN_CALLS + 2];
    size_t count = 0;
    for (uint32_t number = 0; number <= KNOWN_CALLS; number++) {
        const enum test test = test_for(number, guards, supervised);
        if (count < 2 || ranges[count - 1].test != test)
            ranges[count++] = (struct range){number, test};
    }
    const size_t tests = OPENING_LENGTH + count - 1;
    g_assert(tests + TESTS_LENGTH <= MAX_FILTER_LENGTH);
    /* A 32-bit program numbers its calls differently, so nothing is known of them. */
    const enum test foreign = ranges[count - 1].test == UNKNOWN_CALL ? CATCH : ALLOW;
    filter->length = 0;
    add(filter, BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, arch));
    add_jump(filter, BPF_JEQ, AUDIT_ARCH_X86_64, filter->length + 1U, tests + foreign);
    add(filter, BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr));
    add_search(filter, ranges, count, tests);
    add_tests(filter, supervised);
}
