# frozen_string_literal: true

# Correct uses of threads, fibers and finalizers, each of which a careless injector would break.
require "monitor"
require "tempfile"
require "timeout"

def check(name, result)
  abort "#{name} went wrong" unless result
end

# A kill or an error that arrives during an injected switch must not be lost.
spinner = Thread.new { loop { [].push(1) } }
Thread.pass
check "kill", spinner.kill.join(5)

started = Queue.new
target = Thread.new do
  started << true
  loop { Thread.pass }
rescue ArgumentError
  :raised
end
started.pop
target.raise(ArgumentError)
check "raise", target.value == :raised

# A thread that has only lost its time slice is not asleep.
stage = 0
sleeper = Thread.new do
  stage = 1
  stage = 2
  Thread.stop
end
Thread.pass until sleeper.stop?
check "status", stage == 2
sleeper.wakeup.join

# CRuby has no interrupt check between these lines.
count = 0
Array.new(3) do
  Thread.new do
    5.times do
      seen = count
      count = seen + 1
    end
  end
end.each(&:join)
check "unbroken lines", count == 15

monitor = Monitor.new
changed = monitor.new_cond
items = SizedQueue.new(2)
total = 0
workers = Array.new(2) do
  Thread.new do
    while (item = items.pop)
      monitor.synchronize do
        total += item
        changed.signal
      end
    end
  end
end
(1..6).each { |item| items << item }
monitor.synchronize { changed.wait_until { total == 21 } }
items.close
workers.each(&:join)

check "timeout", Timeout.timeout(5) { Thread.new { sleep 0.1 }.join }
check "fiber", Enumerator.new { |out| 3.times { |i| out << i } }.next.zero?

GC.disable
collections = GC.count
3.times { Tempfile.new("part").write("text") }
check "disabled collector", GC.count == collections
GC.enable

check "fork", Process.wait2(fork { exit!(Thread.new { 0 }.value) }).last.success?
