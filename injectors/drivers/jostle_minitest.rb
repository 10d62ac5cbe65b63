# frozen_string_literal: true

module JostleDriver
  # minitest 5 and 6. A test's name is Class#method.
  module MinitestRunner
    # Stands in for the threads that would run tests side by side.
    module InlineExecutor
      class << self
        def start; end
        def shutdown; end
        def size = 1

        def <<(job)
          suite, method, reporter = job
          reporter.record(suite.new(method).run)
        end
      end
    end

    # Makes a class run one of its tests, through whatever wraps its own way of running them.
    module OneMethod
      def runnable_methods = MinitestRunner.method_name ? [MinitestRunner.method_name] : super
    end

    class << self
      attr_reader :method_name

      def tests(options)
        wanted = pattern(options[:filter] || options[:include])
        unwanted = pattern(options[:exclude])
        ::Minitest::Runnable.runnables.flat_map do |suite|
          suite.singleton_class.prepend(OneMethod)
          suite.runnable_methods.sort.filter_map do |method|
            names = [method, "#{suite}##{method}"]
            next if (wanted && names.none?(wanted)) || (unwanted && names.any?(unwanted))

            [names.last, [suite, method]]
          end
        end
      end

      def run(suite, method)
        @method_name = method
        results = []
        reporter = ::Minitest::AbstractReporter.new
        reporter.define_singleton_method(:record) { |result| results << result }
        suite.respond_to?(:run_suite) ? suite.run_suite(reporter, {}) : suite.run(reporter, {})
        failures = results.reject { |result| result.passed? || result.skipped? }
        failures.each { |result| $stdout.puts "", "  1) #{result}" }
        return "failed" if failures.any?

        results.all?(&:skipped?) ? "skipped" : "passed"
      ensure
        @method_name = nil
      end

      private

      def pattern(filter)
        inner = filter.is_a?(String) && filter[%r{/(.*)/}, 1]
        inner ? Regexp.new(inner) : filter
      end
    end

    def run(...)
      self.parallel_executor = InlineExecutor if JostleDriver.wanted?
      super
    end

    %i[__run run_all_suites].each do |name|
      define_method(name) do |reporter, options|
        return super(reporter, options) unless JostleDriver.wanted?

        tests = MinitestRunner.tests(options)
        JostleDriver.finish(JostleDriver.serve(tests) { |test| MinitestRunner.run(*test) })
      end
    end
  end
end

Minitest.singleton_class.prepend(JostleDriver::MinitestRunner)
