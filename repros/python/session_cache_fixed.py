"""session_cache.py, with one lock around the check and the insertion."""

import threading

from session_cache import Cache, main


class LockedCache(Cache):
    def __init__(self):
        super().__init__()
        self.lock = threading.Lock()

    def get(self, host):
        with self.lock:
            return super().get(host)


if __name__ == "__main__":
    main(LockedCache())
