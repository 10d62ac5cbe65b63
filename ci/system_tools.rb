# frozen_string_literal: true

# Makes a Ruby from conda build extensions with the system's tools, not the ones that built it.
require "rbconfig"

[RbConfig::CONFIG, RbConfig::MAKEFILE_CONFIG].each do |config|
  config.transform_values! { |value| value&.sub(/\Ax86_64-conda-linux-gnu-/, "") }
end
