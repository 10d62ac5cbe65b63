# frozen_string_literal: true

# Runs chosen tests of a Ruby suite, in a process that has loaded them all.
#
# jostle's library runs this before the script. It waits for a test runner to be defined, and has
# that runner's adapter, such as jostle_rspec.rb, call `serve` once the tests are loaded. The
# library defines `ask`; injectors/runtimes/test_driver.h lists what it can be asked.
module JostleDriver
  # The module that shows a runner to be in use, and the adapter for it.
  ADAPTERS = { "RSpec::Core::Runner" => "jostle_rspec", "Minitest" => "jostle_minitest" }.freeze
  MODULE_NAME = Module.instance_method(:name)

  # A test that does either has something to reorder, although it has one thread.
  module SchedulerWatch
    def set_scheduler(...)
      JostleDriver.pass = "searchable"
      super
    end
  end

  # As above; Tempfile's finalizers and the like are not the suite's own.
  module FinalizerWatch
    def define_finalizer(...)
      own = !caller_locations(1, 1)[0].path.include?("/lib/ruby/")
      JostleDriver.pass = "finalizes" if own && JostleDriver.pass == "passed"
      super
    end
  end

  class << self
    # What to report if the test that is being screened passes.
    attr_accessor :pass

    # For a runner that has hooks to run after the last test: no test has passed before `finish`.
    def hold_results = @held = []

    # False in a runner that one of the tests has started.
    def wanted? = !ask("loading").empty?

    # `tests` holds pairs of a name and a test. The block runs a test, prints any failure, and
    # returns "passed", "skipped" or "failed". Returns the exit status.
    def serve(tests, &run)
      named = name_tests(tests)
      fork_each_run
      verb, *names = ask("request").split("\n", -1)
      names.each { |name| ask("missing #{name}") unless named.key?(name) }
      return list(named.keys) if verb == "list"

      ask(verb)
      return screen(named.slice(*names), &run) if verb == "screen"

      result = run.call(named[names[0]])
      ask("reply skipped #{names[0]}") if result == "skipped"
      result == "failed" ? 1 : 0
    end

    # Leaves out the runner's own ending, and at_exit blocks, which may write reports.
    def finish(status)
      [$stdout, $stderr].each { |stream| stream.flush unless stream.closed? }
      @held&.each { |line| ask("reply #{line}") }
      ask("exit #{status}")
      exit!(status)
    end

    def watch
      waiting = ADAPTERS.reject { |runner, adapter| loaded?(runner) && install(adapter) }
      return if waiting.size < ADAPTERS.size && waiting.key?("Minitest")

      @watch = TracePoint.new(:end) do |point|
        adapter = waiting.delete(MODULE_NAME.bind_call(point.self))
        install(adapter) if adapter
      end
      @watch.enable
    end

    private

    def loaded?(name)
      name.split("::").inject(Object) do |outer, inner|
        return false if outer.autoload?(inner) || !outer.const_defined?(inner, false)

        outer.const_get(inner, false)
      end
    end

    def install(adapter)
      Object.class_eval(ask("source #{adapter}"), "<jostle>/#{adapter}.rb", 1)
      true
    end

    # Makes each name one line of UTF-8 that no other test has.
    def name_tests(tests)
      repeats = Hash.new(0)
      tests.to_h do |name, test|
        name = name.dup.force_encoding("UTF-8").scrub.gsub(/[[:cntrl:]]/) { |c| c.dump[1...-1] }
        [(repeats[name] += 1) == 1 ? name : "#{name} (#{repeats[name]})", test]
      end
    end

    # Returns once for each run, in a process that looks to Ruby like a child of this one.
    def fork_each_run
      @watch&.disable
      seed = Random.seed
      ask("trace")
      GC.start # or every run would soon do so
      return if ask("fork").empty?

      Process.fork
      srand(seed) # which the suite may have given, and a child seeds anew
    rescue Errno::EPERM # something that was loaded cannot be shared among runs
      nil
    end

    def list(names)
      lines = ["listed #{ask('process')}", *names].join("\ntest ")
      ask("reply #{lines}")
      0
    end

    def screen(tests)
      Fiber.singleton_class.prepend(SchedulerWatch)
      ObjectSpace.singleton_class.prepend(FinalizerWatch)
      tests.each do |name, test|
        self.pass = "passed"
        ask("reply started #{name}")
        result = yield test
        report(result == "passed" ? pass : result, name)
      end
      0
    end

    def report(result, name)
      return ask("reply #{result} #{name}") if !@held || result == "failed"

      @held << "#{result} #{name}"
      ask("reply unsettled #{name}")
    end
  end
end

JostleDriver.watch
