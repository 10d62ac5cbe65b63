/* Socket addresses. */
#ifndef JOSTLE_SOCKET_ADDRESS_H
#define JOSTLE_SOCKET_ADDRESS_H

#include <netinet/in.h>
#include <stdbool.h>
#include <sys/un.h>

union socket_address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6; /* its port lies where v4's does */
    struct sockaddr_un local;
};

static inline bool address_is_internet(const union socket_address *address)
{
    return address->any.sa_family == AF_INET || address->any.sa_family == AF_INET6;
}

/* Whether an internet address means this machine. */
static inline bool address_is_loopback(const union socket_address *address)
{
    const uint32_t *words = address->v6.sin6_addr.s6_addr32;
    const bool mapped = address->any.sa_family == AF_INET6 && !words[0] && !words[1];
    if (mapped && !words[2])
        return __builtin_bswap32(words[3]) <= 1;
    if (address->any.sa_family == AF_INET6 && !mapped)
        return false;
    const uint32_t v4 = __builtin_bswap32(mapped ? words[3] : address->v4.sin_addr.s_addr);
    return v4 >> 24 == IN_LOOPBACKNET || v4 == INADDR_ANY;
}

#endif
