/* libevent 2.1.12 deadlocks when a thread-safe listener is disabled just as a client connects.
 *
 * evconnlistener_disable takes the listener's lock, and then waits for the listener's callback to
 * return. That callback begins by taking the same lock.
 *
 *     cc -g -pthread listener.c -levent -levent_pthreads -o listener && jostle run -- ./listener */
#include <event2/event.h>
#include <event2/listener.h>
#include <event2/thread.h>
#include <netinet/in.h>
#include <pthread.h>
#include <unistd.h>

static struct sockaddr_in address = {.sin_family = AF_INET};

static void hang_up(struct evconnlistener *listener, evutil_socket_t client, struct sockaddr *peer,
                    int size, void *unused)
{
    (void)listener, (void)peer, (void)size, (void)unused;
    close(client);
}

static void *connect_and_disable(void *listener)
{
    const int client = socket(AF_INET, SOCK_STREAM, 0);
    if (client < 0 || connect(client, (struct sockaddr *)&address, sizeof address) != 0)
        _exit(2);
    evconnlistener_disable(listener);
    close(client);
    event_base_loopexit(evconnlistener_get_base(listener), NULL);
    return NULL;
}

int main(void)
{
    evthread_use_pthreads();
    struct event_base *base = event_base_new();
    socklen_t size = sizeof address;
    address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    struct evconnlistener *listener =
        evconnlistener_new_bind(base, hang_up, NULL, LEV_OPT_THREADSAFE | LEV_OPT_CLOSE_ON_FREE, -1,
                                (struct sockaddr *)&address, (int)size);
    getsockname(evconnlistener_get_fd(listener), (struct sockaddr *)&address, &size);
    pthread_t thread;
    pthread_create(&thread, NULL, connect_and_disable, listener);
    event_base_loop(base, EVLOOP_NO_EXIT_ON_EMPTY);
    pthread_join(thread, NULL);
    evconnlistener_free(listener);
    event_base_free(base);
}
