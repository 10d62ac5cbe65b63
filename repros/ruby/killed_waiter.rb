# frozen_string_literal: true

# Unlocking a Mutex wakes only its first waiter. If that thread is killed before it has run, it
# wakes nobody in its turn, and the second waiter sleeps for ever beside a mutex that is free.
# This order is forced, so the script hangs without jostle too.
mutex = Mutex.new
mutex.lock
first, second = Array.new(2) do
  waiter = Thread.new { mutex.synchronize { :done } }
  Thread.pass until waiter.status == "sleep"
  waiter
end

mutex.unlock
first.kill
second.join
