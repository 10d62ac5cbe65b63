# frozen_string_literal: true

# An Async task waits briefly for a thread's report on each file, then deletes the file.
# Run it with ASYNC_SCHEDULER_WORKER_POOL=true. A report that arrives as the wait times
# out leaves a wakeup behind. The worker pool takes that for a cancellation, so
# File.unlink returns 1 and the file stays. No finalizer is involved.
require "tmpdir"
require_relative "block_once"

def clean(paths, timeout)
  reports = Thread::Queue.new
  paths.each do |path|
    Thread.new { reports << path }
    reports.pop(timeout:)
    File.unlink(path)
  end
end

def scan_and_clean(timeout:)
  Dir.mktmpdir do |folder|
    paths = Array.new(4) { |i| File.join(folder, "part-#{i}") }
    paths.each { |path| File.write(path, "") }
    Async { clean(paths, timeout) }.wait
    abort "left behind: #{Dir.children(folder).join(' ')}" unless Dir.empty?(folder)
  end
end

scan_and_clean(timeout: 0.01) if $PROGRAM_NAME == __FILE__
