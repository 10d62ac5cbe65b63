# frozen_string_literal: true

require_relative "seats"

# seats.rb, with one lock around the check and the booking.
class LockedVenue < Venue
  def initialize(seats)
    super
    @lock = Mutex.new
  end

  def book(guest)
    @lock.synchronize { super }
  end
end

sell_out(LockedVenue)
