"""unittest, and whatever else ends in its TextTestRunner. A test's name is its id."""

from __future__ import annotations

import warnings

import jostle_driver

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any


def each_test(suite: Any) -> Iterator[tuple[str, Any]]:
    if not hasattr(suite, "__iter__"):
        yield suite.id(), suite
        return
    for member in suite:
        yield from each_test(member)


class Session:
    """Keeps a class's fixtures up for as long as the next test is of that class too."""

    def __init__(self, runner: Any) -> None:
        self.runner = runner
        self.result: Any = None
        self.has_fixtures = False

    def count_failures(self) -> int:
        result = self.result
        return len(result.failures) + len(result.errors) + len(result.unexpectedSuccesses)

    def run(self, test: Any, following: Any) -> str:
        from unittest import TestSuite

        if not self.has_fixtures:
            self.result = self.runner._makeResult()
            self.result.buffer = self.runner.buffer
            self.result.tb_locals = self.runner.tb_locals
        result = self.result
        failures, skips, started = self.count_failures(), len(result.skipped), result.testsRun
        # A suite tears its fixtures down only if it takes itself for the outermost.
        self.has_fixtures = result._testRunEntered = type(following) is type(test)
        TestSuite([test]).run(result)
        if self.count_failures() > failures or (result.testsRun == started and failures):
            return "failed"
        return "skipped" if len(result.skipped) > skips or result.testsRun == started else "passed"

    def explain(self) -> None:
        self.result.printErrors()


def install(runner_module: Any) -> None:
    run_all = runner_module.TextTestRunner.run

    def run(runner: Any, suite: Any) -> Any:
        if not jostle_driver.is_wanted():
            return run_all(runner, suite)
        if runner.warnings:
            warnings.simplefilter(runner.warnings)
        session = Session(runner)
        jostle_driver.serve(
            each_test(suite), session.run, lambda: session.has_fixtures, session.explain
        )

    runner_module.TextTestRunner.run = run
