# frozen_string_literal: true

# Takes a selector's wait without a timeout to last until something wakes it. It also returns, with
# nothing ready, if the thread's time slice ends just as it begins; the loop below then never ends.
require "io/event"

thread = Thread.new do
  selector = IO::Event::Selector.new(Fiber.current)
  selector.select(nil)
end

sleep(0.001) until thread.status == "sleep"
thread.kill.join
