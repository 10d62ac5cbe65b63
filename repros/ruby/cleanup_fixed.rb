# frozen_string_literal: true

# cleanup.rb with no timeout, so that each wait has exactly one wakeup.
require_relative "cleanup"

scan_and_clean(timeout: nil)
