jostle(1)

# NAME

jostle - make a rare concurrency failure happen, then replay it

# SYNOPSIS

*jostle* *run*|*suite* [_OPTIONS_] *--* _COMMAND_...

*jostle* *replay*|*shrink*|*debug*|*report*|*bundle* _FINDING_ [_OPTIONS_]

*jostle* *injectors*|*doctor*|*--version*|*--help*

# DESCRIPTION

jostle runs an ordinary program, dynamic or static, the _target_, again and
again. It decides which thread runs and what time it is, and injects faults,
until the target hangs, crashes or exits with an error. It confirms the failure
in a fresh process, shrinks it to a short _schedule_, and saves that as a
_finding_, which replays it.

*jostle* _SUBCOMMAND_ *--help* lists every option, with examples.

# COMMANDS

*run* [_OPTIONS_] *--* _COMMAND_...
	Run the target until it fails or the budget ends.

*suite* [_OPTIONS_] *--* _COMMAND_...
	Search each test that _COMMAND_ would run, alone, and name those that can
	fail. It knows GoogleTest, Catch2, Criterion, CTest, *cargo test*, pytest,
	unittest, RSpec and minitest.

*replay* _FINDING_ [*--times* _N_] [*--json*] [*--* _COMMAND_...]
	Run a saved schedule again; with _COMMAND_, on another build.

*shrink* _FINDING_
	Shrink the schedule further.

*debug* _FINDING_ [*--stop* _N_] [*--rr*] [*--live*] [*--trust*] [*--* _GDB-ARGUMENTS_...]
	Replay under gdb, stopped at the failure or at intervention _N_. *--rr*
	records the replay first, so that gdb can run backwards. A bundle's own trace
	is used unless *--live* is given.

*report* _FINDING_... [*--format* *text*|*md*|*html*|*junit*|*github*|*perfetto*]
	Render findings to standard output, merged by cause.

*bundle* _FINDING_ *-o* _FILE.tar.gz_ [*--env* _NAME_] [*--no-trace*] [*--with-source*] [*--with-secrets*]
	Make one file for a bug report, with an rr trace where rr works. *replay*,
	*report* and *debug* take it as their _FINDING_. Nothing in it runs until you
	accept it, at the terminal or with *--trust*. A trace that would hold scripts or
	other source code needs *--with-source*; one that may hold a secret, *--with-secrets*.

*once* [_OPTIONS_] *--* _COMMAND_...
	Make one disturbed run with the real input, output and files, and exit as
	the target did. Preloading the library by hand does this, with the options
	in *JOSTLE_OPTIONS*.

*injectors*
	List the injectors, their options, and which are on by default.

*doctor*
	Say what works on this machine, and how to mend what does not.

# OPTIONS OF RUN

A _DURATION_ is written like *500ms*, *30s* or *2h*.

*--time* _DURATION_
	The search's budget in real time; *0* is no limit. The default is *60s*.

*--runs* _N_
	The budget in runs. The first budget to end stops the search.

*--seed* _N_
	With *--jobs 1*, the same seed gives the same search. The default is random.

*--jobs* _N_
	Runs in parallel. The default is one for each usable core.

*--inject* _NAME_[:_KEY_=_VALUE_,...]
	Add or tune an injector. *all* adds every one that a correct program must
	survive. Repeatable.

*--no-inject* _NAME_
	Turn an injector off. Repeatable.

*--mode* *controlled*|*free*
	In free mode threads run in parallel, on the real clock.

*--cpus* _N_
	The processors that the target sees. The default is 4.

*--timeout* _DURATION_
	The limit on one run's real time, without what jostle adds to it. The default is *30s*.

*--out* _FOLDER_
	Where findings go, one folder each. The default is *jostle-out*.

*--no-shrink*
	Save the failure as found.

*--shrink-time* _DURATION_
	The limit on shrinking a failure. The default is *20s*.

*--keep-going*
	Use the whole budget, group failures by cause, and give their rates.

*--shard* _I_/_N_
	Search one of _N_ disjoint parts.

*--env* _NAME_
	Keep this variable's value in the finding. Repeatable.

*--setup* _COMMAND_, *--check* _COMMAND_
	Run a shell command, outside jostle's control, before or after each run. A
	failing check fails the run.

*--ok-exit* _N_
	An exit status that is no failure.

*--fail-on-output* _REGEX_
	Output that is a failure.

*--ignore* _FINDING_
	Search past a known failure. Repeatable.

*--no-isolate*
	Let runs, and their set-up and check, change the real files, share the real
	loopback network, and signal processes outside.

*--leaks*
	Fail a run that ends with unreachable memory. It needs LeakSanitizer's runtime,
	but no rebuild. In a Go program, fail a run that leaves a goroutine blocked for
	good.

*--clients*
	Clients will connect from outside, so waiting for one is no deadlock.

*--sites* [*+*|*-*]_MODULE_[:_FUNCTION_]
	Where to preempt in machine code.

*--strategy* _NAME_
	Search with this strategy alone.

*--regressions* _FOLDER_
	Replay the findings in _FOLDER_ before searching.

*--config* _FILE_
	Take options from _FILE_. The default is *jostle.conf*, if it exists.

*--json*
	Print the result object, and nothing else, on standard output.

# OPTIONS OF SUITE

It takes the options of *run*. *--time* is for the whole suite, *--runs* is for
each test, and *--shard* divides the tests. It writes _suite.html_ beside the
findings.

*--only* _REGEX_, *--skip* _REGEX_
	Choose tests by name.

*--junit* _FILE_
	Write JUnit XML, with a case for each test.

*--list* _COMMAND_, *--each* _COMMAND_
	For any other runner: shell commands that print the names of the tests, and
	run the one named *$1*.

# EXIT STATUS

*0*
	No failure.

*1*
	The target failed.

*125*
	jostle could not test, or the search was inconclusive. *git bisect run* skips such a commit.

*128* + _N_
	Signal _N_ ended jostle before it found a failure.

# ENVIRONMENT

*JOSTLE_OPTIONS*
	The options of a single run without the command, when _libjostle.so_ is in
	*LD_PRELOAD*: for instance *seed=7 inject=stall*.

*XDG_CACHE_HOME*
	Where jostle keeps what it has learned about executables and libraries.

# EXAMPLES

Search for half a minute, with every kind of disturbance:

	jostle run --time 30s --inject all -- ./server-test

Find the flaky tests of a project:

	jostle suite --time 5m -- pytest

Check a fix against the saved schedule:

	jostle replay jostle-out/deadlock-3f9a -- ./server-test

# SEE ALSO

*gdb*(1), *rr*(1), and the manual in _share/doc/jostle_ under the prefix.
