"""A lease that is dropped gives its connection back to the pool, from `__del__`.

Leases are in a reference cycle, so the collector frees them, at any allocation. If the thread is
inside the queue at that moment, it waits for a lock that it holds itself.
"""

import gc
import queue
import sys

CONNECTIONS = 8


class Lease:
    def __init__(self, pool):
        self.pool = pool
        self.connection = pool.get()
        self.on_close = self.close

    def close(self):
        self.pool.put(self.connection)

    def __del__(self):
        self.on_close()


def main(pool):
    for connection in range(CONNECTIONS):
        pool.put(connection)
    for _ in range(CONNECTIONS):
        Lease(pool)
    gc.collect()
    if pool.qsize() != CONNECTIONS:
        sys.exit(f"{pool.qsize()} of {CONNECTIONS} connections came back")


if __name__ == "__main__":
    main(queue.Queue())
