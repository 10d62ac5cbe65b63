"""Locks, conditions, a bounded queue and a pool."""

import queue
import threading
from concurrent.futures import ThreadPoolExecutor

jobs = queue.Queue(4)
lock = threading.Lock()
barrier = threading.Barrier(3)
total = 0


def consume():
    global total
    barrier.wait()
    for job in iter(jobs.get, None):
        with lock:
            total += job


consumers = [threading.Thread(target=consume) for _ in range(3)]
for consumer in consumers:
    consumer.start()
for number in [*range(100), None, None, None]:
    jobs.put(number)
for consumer in consumers:
    consumer.join()
with ThreadPoolExecutor(4) as pool:
    print(total, sum(pool.map(abs, range(100))))
