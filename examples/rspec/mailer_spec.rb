# frozen_string_literal: true

# A test that sleeps where it should wait. FIXED=1 mends it.
#
#   jostle suite -- rspec mailer_spec.rb
RSpec.describe "the mailer" do
  it "sends the mail" do
    outbox = []
    sender = Thread.new do
      sleep 0.001
      outbox << "hello"
    end
    ENV["FIXED"] ? sender.join : sleep(0.02)
    expect(outbox).to eq ["hello"]
  end
end
