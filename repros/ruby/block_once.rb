# frozen_string_literal: true

require "async"

# Mends the worker pool's hang. While a fiber is in the block hook it counts as blocking, so a
# finalizer that runs there does its work on the spot, and waits for no wakeup.
module BlockOnce
  def block(blocker, timeout)
    Fiber.blocking { super(blocker, timeout) }
  end
end

Async::Scheduler.prepend(BlockOnce)
