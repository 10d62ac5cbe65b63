# frozen_string_literal: true

# Two threads take a Mutex and a Monitor in two orders, and Ruby itself raises the deadlock.
require "monitor"

# Posting and reviewing each need both locks.
class Ledger
  def initialize
    @books = Mutex.new
    @audit = Monitor.new
  end

  def note(entry) = entry.to_s

  def post
    @books.synchronize do
      note(:posting)
      @audit.synchronize { :posted } # @post
    end
  end

  def review
    @audit.synchronize do
      note(:reviewing)
      @books.synchronize { :reviewed } # @review
    end
  end
end

ledger = Ledger.new
[Thread.new { ledger.post }, Thread.new { ledger.review }].each(&:join)
