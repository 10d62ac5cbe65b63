# frozen_string_literal: true

# A task waits on a queue that threads fill, and drops Tempfiles meanwhile. Run it with
# ASYNC_SCHEDULER_WORKER_POOL=true. A finalizer inside Queue#pop's block hook offloads its
# unlink, and that wait spends the queue's wakeup.
require "async"
require "tempfile"

inbox = Thread::Queue.new
Async do
  4.times do |message|
    Tempfile.new("part").write("text")
    Thread.new { inbox << message }
    abort "wrong message" unless inbox.pop == message
  end
end.wait
