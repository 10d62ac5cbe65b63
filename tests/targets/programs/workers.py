"""A pool of processes, a queue and a shared counter."""

import multiprocessing


def count(counter, done):
    for _ in range(20):
        with counter.get_lock():
            counter.value += 1
    done.put(1)


if __name__ == "__main__":
    counter = multiprocessing.Value("i", 0)
    done = multiprocessing.Queue()
    workers = [multiprocessing.Process(target=count, args=(counter, done)) for _ in range(3)]
    for worker in workers:
        worker.start()
    finished = sum(done.get() for _ in workers)
    for worker in workers:
        worker.join()
    with multiprocessing.Pool(3) as pool:
        print(counter.value, finished, sum(pool.map(abs, range(100))))
