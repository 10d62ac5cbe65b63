# frozen_string_literal: true

require "timeout"

jobs = SizedQueue.new(4)
consumers = Array.new(3) do
  Thread.new do
    sum = 0
    while (job = jobs.pop)
      sum += job
    end
    sum
  end
end
100.times { |number| jobs << number }
jobs.close
late = begin
  Timeout.timeout(0.01) { sleep }
rescue Timeout::Error
  "late"
end
puts [consumers.sum(&:value), late, `echo child`.chomp].join(" ")
