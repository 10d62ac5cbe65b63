/* System V objects and POSIX message queues, which are real and would outlast a run. */
#include "judge.h"

#include <fcntl.h>
#include <sys/ipc.h>
#include <sys/syscall.h>

bool call_gets_ipc(long number)
{
    return number == SYS_shmget || number == SYS_semget || number == SYS_msgget ||
           number == SYS_mq_open;
}

bool ipc_has_name(long number, const long args[6])
{
    return number == SYS_mq_open || (int)args[0] != IPC_PRIVATE;
}

bool ipc_may_be_made(long number, const long args[6])
{
    if (number == SYS_mq_open)
        return args[1] & O_CREAT;
    return !ipc_has_name(number, args) || (args[number == SYS_msgget ? 1 : 2] & IPC_CREAT);
}

enum need ipc_need(uint32_t guards, long number, const long args[6])
{
    if (!ipc_has_name(number, args))
        return 0;
    if (guards & NEED_SERVER)
        return NEED_SERVER;
    if ((guards & NEED_QUEUES) && number == SYS_mq_open)
        return NEED_QUEUES;
    return ipc_may_be_made(number, args) ? guards & NEED_ALONE : 0;
}

void ipc_note(struct shared *memory, long number, long id, const char *name)
{
    const uint32_t index = __atomic_fetch_add(&memory->ipc.count, 1, __ATOMIC_SEQ_CST);
    if (index >= MAX_IPC_OBJECTS)
        return;
    struct ipc_object *object = &memory->ipc.objects[index];
    *object = (struct ipc_object){.call = (int32_t)number, .id = (int32_t)id};
    for (size_t i = 0; number == SYS_mq_open && i < NAME_MAX && name[i]; i++)
        object->name[i] = name[i];
}
