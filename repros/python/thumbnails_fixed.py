"""thumbnails.py with a thread that always wakes the event loop."""

import asyncio
import contextlib

from thumbnails import Renderer, main


class WakingRenderer(Renderer):
    def wake(self):
        # The task may have taken the last result, and the loop closed, already.
        with contextlib.suppress(RuntimeError):
            self.loop.call_soon_threadsafe(self.ready.set)


if __name__ == "__main__":
    asyncio.run(main(WakingRenderer))
