"""pytest: a plug-in that takes over its loop. A test's name is its node id."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import Any, TypeVar

import jostle_driver

Hook = TypeVar("Hook")

# These would hand the tests to other processes, take the trace function, stop early or write
# reports. Each is set only if some plug-in has that option.
OVERRIDES: dict[str, Any] = {
    "numprocesses": 0,
    "dist": "no",
    "distload": False,
    "looponfail": False,
    "cov_source": [],
    "maxfail": 0,
    "usepdb": False,
    "xmlpath": None,
    "htmlpath": None,
    "log_file": os.devnull,
}


def override(options: Any) -> None:
    for name, value in OVERRIDES.items():
        if hasattr(options, name):
            setattr(options, name, value)


def keep_cache_in_memory() -> None:
    """Plug-ins write to it as they collect, which would make every run need files of its own."""
    from _pytest import cacheprovider

    cache: Any = cacheprovider.Cache
    values: dict[str, Any] = {}
    get_saved = cache.get
    cache.set = lambda self, key, value: values.update({key: value})
    cache.get = lambda self, key, default: values.get(key, get_saved(self, key, default))


def make_plugin() -> object:
    import pytest

    hook: Callable[..., Callable[[Hook], Hook]] = pytest.hookimpl

    fixtures: set[Any] = set()  # that are up

    class Plugin:
        result = "passed"

        @hook(hookwrapper=True, tryfirst=True)
        def pytest_load_initial_conftests(self, early_config: Any) -> Any:
            override(early_config.known_args_namespace)
            yield

        @hook(hookwrapper=True, tryfirst=True)
        def pytest_cmdline_main(self, config: Any) -> Any:
            override(config.option)
            config._inicache["faulthandler_timeout"] = 0  # its watchdog is a thread
            yield

        @hook(hookwrapper=True)
        def pytest_fixture_setup(self, fixturedef: Any) -> Any:
            if fixturedef.argname != "tmp_path_factory":  # common, and has no teardown
                fixtures.add(fixturedef)
            yield

        def pytest_fixture_post_finalizer(self, fixturedef: Any) -> None:
            fixtures.discard(fixturedef)

        def pytest_runtest_logreport(self, report: Any) -> None:
            if self.result != "failed" and report.outcome in ("failed", "skipped"):
                self.result = report.outcome

        def run(self, item: Any, following: Any) -> str:
            self.result = "passed"
            item.config.hook.pytest_runtest_protocol(item=item, nextitem=following)
            return self.result

        @hook(tryfirst=True)
        def pytest_runtestloop(self, session: Any) -> None:
            if session.testsfailed and not session.config.option.continue_on_collection_errors:
                return  # to pytest, which says what it could not collect
            terminal = session.config.pluginmanager.get_plugin("terminalreporter")

            def explain() -> None:
                if terminal:
                    terminal.summary_errors()
                    terminal.summary_failures()
                    terminal.short_test_summary()
                    terminal.flush()

            if terminal:
                terminal.flush()
            tests = ((item.nodeid, item) for item in session.items)
            jostle_driver.serve(tests, self.run, lambda: bool(fixtures), explain)

    return Plugin()


def install(config_module: Any) -> None:
    get_config = config_module.get_config

    def get_config_with_plugin(*arguments: Any, **keywords: Any) -> Any:
        config = get_config(*arguments, **keywords)
        if jostle_driver.is_wanted():
            keep_cache_in_memory()
            config.pluginmanager.register(make_plugin(), "jostle")
        return config

    config_module.get_config = get_config_with_plugin
