# frozen_string_literal: true

# uploads.rb, with a block hook that one fiber cannot enter twice.
require_relative "block_once"
require_relative "uploads"
