"""A task hands its jobs to a thread, and waits for each result.

The thread wakes the task only if it is waiting. But the task can start to wait just after the
thread has looked, and then nothing wakes it.
"""

import asyncio
import queue
import sys
import threading


class Renderer:
    def __init__(self):
        self.loop = asyncio.get_running_loop()
        self.jobs = queue.SimpleQueue()
        self.results = []
        self.ready = asyncio.Event()
        self.waiting = False
        threading.Thread(target=self.work, daemon=True).start()

    def work(self):
        while True:
            self.results.append(self.jobs.get() // 2)
            self.wake()

    def wake(self):
        if self.waiting:
            self.loop.call_soon_threadsafe(self.ready.set)

    async def render(self, size):
        self.jobs.put(size)
        while not self.results:
            self.ready.clear()
            self.waiting = True
            await self.ready.wait()
            self.waiting = False
        return self.results.pop()


async def main(renderer_class):
    renderer = renderer_class()
    sizes = [await renderer.render(size) for size in (64, 128, 256)]
    if sizes != [32, 64, 128]:
        sys.exit(f"wrong sizes: {sizes}")


if __name__ == "__main__":
    asyncio.run(main(Renderer))
