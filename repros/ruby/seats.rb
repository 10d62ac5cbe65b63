# frozen_string_literal: true

# Threads book seats until none is left. The check and the booking are separate
# steps, so two threads can both take the last seat.
class Venue
  attr_reader :guests

  def initialize(seats)
    @seats = seats
    @guests = []
  end

  def book(guest)
    return false if guests.size >= @seats

    guests << guest
    true
  end
end

def sell_out(venue_class)
  venue = venue_class.new(5)
  agents = Array.new(3) do |agent|
    Thread.new { 4.times { |customer| venue.book([agent, customer]) } }
  end
  agents.each(&:join)
  abort "sold #{venue.guests.size} of 5 seats" unless venue.guests.size == 5
end

sell_out(Venue) if $PROGRAM_NAME == __FILE__
