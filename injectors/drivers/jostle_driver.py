"""Runs chosen tests of a Python suite, in a process that has loaded them all.

jostle's library runs this as the interpreter starts. It waits for a test runner to be imported,
and has that runner's adapter, such as jostle_pytest.py, call `serve` once the tests are collected.
"""

from __future__ import annotations

import gc
import os
import sys

TYPE_CHECKING = False  # importing `typing` would cost every Python process 10 ms
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any, NoReturn

# The library provides this; injectors/runtimes/test_driver.h lists what it can be asked.
ask: Callable[[str], str] = globals()["ask"]

# The module that shows a runner to be in use, and the adapter for it.
ADAPTERS = {"_pytest.config": "jostle_pytest", "unittest.runner": "jostle_unittest"}


def is_wanted() -> bool:
    """False in a runner that one of the tests has started."""
    return bool(ask("loading"))


def tell(line: str) -> None:
    ask("reply " + line)


def name_tests(tests: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    """Makes each name one line of UTF-8 that no other test has."""
    named: dict[str, Any] = {}
    repeats: dict[str, int] = {}
    for name, test in tests:
        if not name.isprintable():
            name = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in name)
        repeats[name] = repeats.get(name, 0) + 1
        named[name if repeats[name] == 1 else f"{name} ({repeats[name]})"] = test
    return named


def flush() -> None:
    for stream in (sys.stdout, sys.stderr, sys.__stdout__, sys.__stderr__):
        if stream and not getattr(stream, "closed", False):
            stream.flush()


def fork_each_run() -> None:
    """Returns once for each run, in a process that looks to Python like a child of this one."""
    random = sys.modules.get("random")
    state = random and random.getstate()
    flush()
    if not ask("fork"):
        return
    gc.collect()
    gc.freeze()  # so that a collection in a run neither walks nor copies what was loaded
    try:
        os.fork()
    except PermissionError:  # something that was loaded cannot be shared among runs
        return
    if random:
        random.setstate(state)  # which the suite may have seeded, and a child seeds anew
    thread = sys.modules["threading"].main_thread() if "threading" in sys.modules else None
    if thread:
        thread._set_native_id()


def leaves_finalizers() -> bool:
    """Whether garbage with a __del__ of the suite's own awaits a collection, whose time varies."""
    gc.collect(1)
    kinds = {type(garbage) for garbage in gc.garbage}
    gc.garbage.clear()
    library = os.path.dirname(os.__file__)
    for kind in kinds:
        code = getattr(getattr(kind, "__del__", None), "__code__", None)
        if code and ("-packages" in code.co_filename or not code.co_filename.startswith(library)):
            return True
    return False


def screen(
    names: list[str],
    tests: list[Any],
    run: Callable[[Any, Any], str],
    has_fixtures: Callable[[], bool],
) -> None:
    """A test has passed only once the fixtures that it shares have been torn down."""
    gc.set_debug(gc.DEBUG_SAVEALL)
    held: list[str] = []
    for name, test, following in zip(names, tests, [*tests[1:], None]):
        tell("started " + name)
        result = run(test, following)
        if result == "failed":  # perhaps in a teardown, for what an earlier test did
            held.clear()
        if leaves_finalizers() and result == "passed":
            result = "finalizes"
        held.append(f"{result} {name}")
        if result != "failed" and following is not None and has_fixtures():
            tell("unsettled " + name)
        else:
            tell("\n".join(held))
            held.clear()


def serve(
    tests: Iterable[tuple[str, Any]],
    run: Callable[[Any, Any], str],
    has_fixtures: Callable[[], bool],
    explain: Callable[[], None],
) -> NoReturn:
    """`run` takes a test and the next, or None, and returns "passed", "skipped" or "failed".

    `has_fixtures` says whether that left any up for later tests.
    `explain` prints the failure. The runner's own ending, which may write reports, is left out.
    """
    named = name_tests(tests)
    fork_each_run()
    verb, *names = ask("request").split("\n")
    for name in names:
        if name not in named:
            ask("missing " + name)
    chosen = [named[name] for name in names]
    failed = False
    if verb == "list":
        tell("\ntest ".join(["listed " + ask("process"), *named]))
    else:
        ask(verb)
        if verb == "screen":
            screen(names, chosen, run, has_fixtures)
        else:
            result = run(chosen[0], None)
            failed = result == "failed"
            if result == "skipped":
                tell("skipped " + names[0])
    if failed:
        explain()
    flush()
    os._exit(failed)


def install(adapter_name: str, runner: ModuleType) -> None:
    adapter = sys.modules[adapter_name] = type(sys)(adapter_name)
    source = ask("source " + adapter_name)
    exec(compile(source, f"<jostle>/{adapter_name}.py", "exec"), adapter.__dict__)
    adapter.install(runner)


class RunnerFinder:
    """Installs an adapter as soon as its runner's module has been executed."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in ADAPTERS or not is_wanted():
            return None
        others = (finder for finder in sys.meta_path if finder is not self)
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in others)), None)
        if spec and spec.loader:
            loader: Any = spec.loader
            execute = loader.exec_module

            def execute_and_install(module: ModuleType) -> None:
                del loader.exec_module
                execute(module)
                install(ADAPTERS[name], module)

            loader.exec_module = execute_and_install
        return spec


sys.meta_path.insert(0, RunnerFinder())
for runner_name in ADAPTERS.keys() & sys.modules.keys():  # imported by a .pth file
    install(ADAPTERS[runner_name], sys.modules[runner_name])
