"""leases.py with a SimpleQueue, whose `put` may be called from `__del__`."""

import queue

from leases import main

if __name__ == "__main__":
    main(queue.SimpleQueue())
