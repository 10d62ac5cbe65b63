# frozen_string_literal: true

# uploads.rb with the scheduler mended. While a fiber is in the block hook it counts as
# blocking, so a finalizer that runs there does its work on the spot and waits for no wakeup.
require "async"

# Keeps the block hook from being entered twice by one fiber.
module BlockOnce
  def block(blocker, timeout)
    Fiber.blocking { super(blocker, timeout) }
  end
end

Async::Scheduler.prepend(BlockOnce)
load File.expand_path("uploads.rb", __dir__)
