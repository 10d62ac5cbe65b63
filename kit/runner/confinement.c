#include "confinement.h"

#include "base/message.h"
#include "isolation.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/msg.h>
#include <sys/sem.h>
#include <sys/shm.h>
#include <sys/syscall.h>
#include <unistd.h>

static pthread_rwlock_t real_world = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;

struct confinement confinement_start(const struct target *target)
{
    if (target->isolation == ISOLATION_NEVER)
        return (struct confinement){0};
    /* Clients from outside could not reach a private loopback. */
    return (struct confinement){.guards = target->clients ? NEED_FILES
                                                          : NEED_FILES | NEED_LOOPBACK | NEED_ALONE,
                                .one_at_a_time = target->clients,
                                .has_commands = target->setup || target->check};
}

void confinement_clear(struct confinement *confinement)
{
    if (confinement->isolator)
        isolator_free(confinement->isolator);
    confinement->isolator = NULL;
}

static void note_served_ports(uint8_t *ports, const char *table, unsigned serving_state)
{
    g_autofree char *text = NULL;
    if (!g_file_get_contents(table, &text, NULL, NULL))
        return;
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    for (char **line = lines; *line; line++) {
        unsigned port = 0, state = 0;
        if (sscanf(*line, "%*d: %*[0-9A-F]:%4x %*s %2x", &port, &state) == 2 &&
            state == serving_state)
            ports[port / 8] |= (uint8_t)(1U << port % 8);
    }
}

static void note_outside_servers(uint8_t *ports)
{
    enum { UDP_UNCONNECTED = 0x07, TCP_LISTENING = 0x0a };
    note_served_ports(ports, "/proc/net/tcp", TCP_LISTENING);
    note_served_ports(ports, "/proc/net/tcp6", TCP_LISTENING);
    note_served_ports(ports, "/proc/net/udp", UDP_UNCONNECTED);
    note_served_ports(ports, "/proc/net/udp6", UDP_UNCONNECTED);
}

static void run_alone(struct confinement *confinement, const char *reason)
{
    static gint said;
    confinement->one_at_a_time = true;
    confinement->guards &= ~(uint32_t)NEED_ALONE;
    if (g_atomic_int_compare_and_exchange(&said, false, true))
        say("using one job, because %s", reason);
}

static void share_real_world(struct confinement *confinement, const char *reason)
{
    confinement->private_network = false;
    confinement->guards = 0;
    confinement->escaped = true;
    run_alone(confinement, reason);
}

void confinement_grow(struct confinement *confinement, const struct launch *launch)
{
    struct isolation_request *request = &launch->shared->isolation;
    const uint32_t need = request->need & confinement->guards;
    if (need == NEED_ALONE) {
        run_alone(confinement, "the target creates a System V object or a message queue by name");
        return;
    }
    g_autofree char *path = g_strndup(request->path, sizeof request->path - 1);
    g_autoptr(GError) problem = NULL;
    g_autofree char *temporary = g_path_get_dirname(launch->folder);
    if (!confinement->isolator)
        confinement->isolator = isolator_new(
            launch->target->directory, (const char *const[]){path, temporary, NULL}, &problem);
    confinement->guards &= ~(need | NEED_FILES);
    if (problem) {
        g_autofree char *reason = g_strdup_printf(
            "the target changes files or takes a port, and its runs must do so for real: %s",
            problem->message);
        share_real_world(confinement, reason);
    } else if (need == NEED_LOOPBACK) {
        confinement->private_network = true;
        confinement->guards |= NEED_NETWORK;
        note_outside_servers(request->outside_ports);
    } else if (need != NEED_FILES) {
        share_real_world(confinement,
                         "the target takes a fixed port and also needs a server outside");
    }
}

void confinement_remove_ipc(const struct launch *launch)
{
    struct ipc_objects *ipc = &launch->shared->ipc;
    if (launch->target->isolation == ISOLATION_NEVER ||
        launch->shared->control.magic != SHARED_MAGIC)
        return;
    for (uint32_t i = 0; i < MIN(ipc->count, MAX_IPC_OBJECTS); i++) {
        const struct ipc_object *object = &ipc->objects[i];
        if (object->call == SYS_shmget)
            shmctl(object->id, IPC_RMID, NULL);
        else if (object->call == SYS_semget)
            semctl(object->id, 0, IPC_RMID);
        else if (object->call == SYS_msgget)
            msgctl(object->id, IPC_RMID, NULL);
        else if (object->call == SYS_mq_open)
            syscall(SYS_mq_unlink, object->name);
    }
    ipc->count = 0;
}

void confinement_lock(const struct confinement *confinement)
{
    /* A view shows the real files, so they must hold still for it too. */
    if (confinement->one_at_a_time || (confinement->has_commands && !confinement->isolator))
        pthread_rwlock_wrlock(&real_world);
    else if (confinement->has_commands)
        pthread_rwlock_rdlock(&real_world);
}

void confinement_unlock(const struct confinement *confinement)
{
    if (confinement->one_at_a_time || confinement->has_commands)
        pthread_rwlock_unlock(&real_world);
}
