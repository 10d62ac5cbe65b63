# frozen_string_literal: true

# A second Interrupt should end a scheduler whose task waits in its clean-up. If it arrives while
# the first is still being handled, the task is left asleep, and the thread never ends.
require "async"

asleep = Thread::Queue.new
thread = Thread.new do
  Fiber.set_scheduler(Async::Scheduler.new)
  Fiber.scheduler.run do
    asleep << :working
    sleep
  ensure
    asleep << :cleaning_up
    sleep
  end
rescue Interrupt
  nil
end

2.times do
  asleep.pop
  thread.raise(Interrupt)
end
thread.join
