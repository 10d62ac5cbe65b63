# frozen_string_literal: true

# Usage: compute.rb THREADS. With 0, the main thread does the work.
def steps(number)
  count = 0
  while number > 1
    number = number.even? ? number / 2 : (3 * number) + 1
    count += 1
  end
  count
end

def work(last) = (1..last).sum { |number| steps(number) }

# The start of a run is shared up to here, and would otherwise hold all the work.
Process.pid
threads = Integer(ARGV.fetch(0))
workers = Array.new(threads) { Thread.new { work(15_000) } }
puts workers.empty? ? work(30_000) : workers.sum(&:value)
