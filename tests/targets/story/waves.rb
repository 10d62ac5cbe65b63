# frozen_string_literal: true

# Two threads lose an update. CRuby keeps their native threads, and gives them to the next two.
count = 0
counted = Queue.new
def pause = nil
add = proc do
  seen = count
  pause
  count = seen + 1
  counted << seen
end
Array.new(2) { Thread.new(&add) }.each(&:join)
sleep 0.01
Array.new(2) { Thread.new { pause } }.each(&:join) # @later
exit(count == 2) # @exit
