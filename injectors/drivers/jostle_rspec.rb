# frozen_string_literal: true

module JostleDriver
  # RSpec. A test's name is its example's full description.
  module RSpecRunner
    class << self
      # The example that is to run, and its groups from the innermost out.
      attr_reader :example, :groups

      def run(chosen, configuration)
        @example = chosen
        @groups = chosen.example_group.parent_groups
        groups.last.run(::RSpec::Core::Reporter.new(configuration))
        status = chosen.execution_result.status
        return status == :pending ? "skipped" : "passed" unless failed?(status)

        explain(chosen) if status == :failed
        ::RSpec.world.non_example_failure = false
        "failed"
      ensure
        @example = nil
      end

      def name_of(example)
        unnamed = example.metadata[:description].to_s.empty?
        unnamed ? "#{example.full_description.strip} #{example.id}" : example.full_description
      end

      private

      def failed?(status) = status == :failed || ::RSpec.world.non_example_failure

      def explain(example)
        notification = ::RSpec::Core::Notifications::ExampleNotification.for(example)
        $stdout.puts "Failures:", notification.fully_formatted(1), "Failed examples:", "",
                     "rspec #{example.location_rerun_argument} # #{example.full_description}"
      end
    end

    # Leads each group straight to that example, through the hooks of those on the way.
    module OneExample
      def filtered_examples
        return super unless (example = RSpecRunner.example)

        example.example_group.equal?(self) ? [example] : []
      end

      def descendant_filtered_examples = RSpecRunner.example ? [RSpecRunner.example] : super

      def children
        depth = RSpecRunner.example && RSpecRunner.groups.index(self)
        return super unless depth

        depth.zero? ? [] : [RSpecRunner.groups[depth - 1]]
      end
    end

    def run_specs(_example_groups)
      return super unless JostleDriver.wanted?

      examples = @world.example_groups.flat_map(&:descendants).flat_map(&:filtered_examples)
      tests = examples.map { |example| [RSpecRunner.name_of(example), example] }
      ::RSpec::Core::ExampleGroup.singleton_class.prepend(OneExample)
      JostleDriver.hold_results if @configuration.instance_variable_get(:@after_suite_hooks)&.any?
      status = 1
      @configuration.with_suite_hooks do
        next if @world.non_example_failure

        status = JostleDriver.serve(tests) { |example| RSpecRunner.run(example, @configuration) }
      end
      JostleDriver.finish(@world.non_example_failure ? 1 : status)
    end
  end
end

RSpec::Core::Runner.prepend(JostleDriver::RSpecRunner)
