# frozen_string_literal: true

# A message that arrives as Queue#pop times out leaves a wakeup behind, and that ends the task's
# next wait at once.
# Usage: poller.rb [io|sleep]
require "async"
require "socket"

def seconds_for
  start = Process.clock_gettime(Process::CLOCK_MONOTONIC)
  yield
  Process.clock_gettime(Process::CLOCK_MONOTONIC) - start
end

sockets = UNIXSocket.pair
Async do
  4.times do
    messages = Thread::Queue.new
    Thread.new { messages << :hello }
    messages.pop(timeout: 0.005)
    waited = seconds_for { ARGV.first == "sleep" ? sleep(0.5) : sockets.first.wait_readable(0.5) }
    abort "a wait of 0.5 s ended after #{waited} s" if waited < 0.49
  end
end.wait
