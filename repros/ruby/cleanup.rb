# frozen_string_literal: true

# An Async task waits briefly for a thread's report on each file, then deletes the file.
# Run it with ASYNC_SCHEDULER_WORKER_POOL=true. A report that arrives as the wait times
# out leaves a wakeup behind. The worker pool takes that for a cancellation, so
# File.unlink returns 1 and the file stays.
require "async"
require "tmpdir"

Dir.mktmpdir do |folder|
  paths = Array.new(4) { |i| File.join(folder, "part-#{i}").tap { |path| File.write(path, "") } }
  reports = Thread::Queue.new

  Async do
    paths.each do |path|
      scanner = Thread.new { reports << path }
      reports.pop(timeout: 0.01)
      File.unlink(path)
      scanner.join
    end
  end.wait

  abort "left behind: #{Dir.children(folder).join(", ")}" unless Dir.empty?(folder)
end
