/* Which socket addresses are members'. Any task of the target may ask. */
#ifndef JOSTLE_ADDRESS_H
#define JOSTLE_ADDRESS_H

#include "protocol/socket_address.h"
#include "runtime/calls/known.h"

static inline bool address_has_member_port(const union socket_address *address)
{
    return known_has(DEVICE_PORT, address->v4.sin_port, FACT_MADE);
}

#endif
