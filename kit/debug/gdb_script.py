"""What `jostle debug` loads into gdb. It takes the target to the failure or to an intervention,
and hides jostle's frames."""

import os
import socket
import struct
import urllib.parse

import gdb
import gdb.unwinder

from gdb_entered import Announcement, EnteredModules, Reminder, read_list
from gdb_moved import BreakpointMover, MovedCode, Stepper, TrampolineUnwinder, quietly, say

# The sockets that the command passes: one to ask it for a run, one to that run's starter.
COMMAND_FD, STARTER_FD = 3, 4
SYS_EXIT_GROUP = 231
# The command sets this to the prefixes of kit/protocol/libraries.h.
system_libraries: tuple[str, ...] = ()
SANITIZER_PREFIXES = ("__asan", "__tsan", "__ubsan", "__sanitizer", "__interceptor")

moved = MovedCode(b"")
entered = EnteredModules()


def library_of(frame):
    return os.path.basename(gdb.solib_name(frame.pc()) or "")


def is_ours(frame):
    return library_of(frame).startswith("libjostle.so") or moved.original(frame.pc()) is not None


def is_linked_in(frame):
    """Whether the frame is in a file that the runtime has loaded. Without lines, it is libc's."""
    return gdb.solib_name(frame.pc()) is None and bool(entered.files)


def is_plumbing(frame):
    table = frame.find_sal().symtab
    return (is_ours(frame) or frame.type() == gdb.SIGTRAMP_FRAME
            or library_of(frame).startswith(system_libraries)
            or (frame.name() or "").startswith(SANITIZER_PREFIXES)
            or (table is None and is_linked_in(frame))
            or (table is not None and table.filename.startswith("/usr/include/")))


def own_frame():
    """The innermost frame of the program's own code, else the innermost that is not jostle's."""
    frame, fallback = gdb.newest_frame(), None
    try:
        while frame is not None and is_plumbing(frame):
            fallback = fallback or (None if is_ours(frame) else frame)
            frame = frame.older()
    except gdb.error:
        frame = None
    return frame or fallback or gdb.newest_frame()


class FrameHider:
    """`bt -no-filters` shows the frames that this leaves out."""

    name, priority, enabled = "jostle", 100, True

    def filter(self, frames):
        return (frame for frame in frames if not is_ours(frame.inferior_frame()))


class Stop(gdb.Breakpoint):
    """On one of the runtime's empty functions; with `number`, for that intervention alone."""

    def __init__(self, function, words, number=None):
        quietly("set breakpoint pending on")
        super().__init__(function, internal=True)
        quietly("set breakpoint pending auto")
        self.silent, self.words, self.wanted = True, words, number

    def stop(self):
        argument = int(gdb.newest_frame().read_register("rdi")) & 0xffffffff
        return self.wanted in (None, argument)


class Start(gdb.Command):
    """Take the target to where `jostle debug` was asked to stop."""

    def __init__(self, name, session):
        super().__init__(name, gdb.COMMAND_RUNNING)
        self.session = session

    def invoke(self, arguments, from_terminal):
        self.dont_repeat()
        try:
            self.session.start()
        except gdb.error as error:
            raise gdb.GdbError(str(error))


def list_threads():
    current = gdb.selected_thread()
    for thread in sorted(gdb.selected_inferior().threads(), key=lambda thread: thread.num):
        thread.switch()
        try:
            frame = own_frame()
        except gdb.error:  # it is ending
            continue
        place = frame.find_sal()
        where = " at %s:%d" % (place.symtab.filename, place.line) if place.symtab else ""
        print("%s thread %d in %s%s" % ("*" if thread == current else " ", thread.num,
                                        frame.name() or "??", where))
    current.switch()


class Session:
    """Settings and stops that a live target and a recording share. `number` is the intervention to
    stop at, or 0; with `at_exit` the failure is only judged as the run ends."""

    def __init__(self, number, at_exit, moved_code):
        self.event = None
        self.travelling = True
        self.at_exit = at_exit and not number
        for setting in ("thread-events", "inferior-events", "symbol-loading"):
            gdb.execute("set print %s off" % setting)
        gdb.frame_filters[FrameHider.name] = FrameHider()
        self.allow_for_moved_code(urllib.parse.unquote_to_bytes(moved_code))
        self.failure = Stop("jostle_run_failed", "the failure")
        self.goal = self.failure
        if number:
            self.goal = Stop("jostle_intervened", "intervention %d" % number, number)
        gdb.events.stop.connect(self.on_stop)
        Start("jostle-start", self)

    def allow_for_moved_code(self, path):
        global moved
        if os.path.isfile(path):
            with open(path, "rb") as table:
                moved = MovedCode(table.read())
        unwinder = TrampolineUnwinder(moved)
        gdb.unwinder.register_unwinder(None, unwinder)
        self.stepper = Stepper(unwinder, is_ours, is_plumbing)
        for command in ("next", "step"):
            gdb.execute("define hook-%s\npython jostle.stepper.begin(%r)\nend" % (command, command))
        gdb.execute("define hook-stop\npython jostle.finish_step()\nend")
        self.mover = BreakpointMover(moved)

    def finish_step(self):
        travelling = self.travelling
        try:
            if self.stepper.is_unfinished():
                self.travelling = True
                self.stepper.finish()
                self.stepper.end()
                if gdb.selected_thread() is not None:
                    self.present()
        finally:
            self.travelling = travelling
            self.stepper.end()

    def hit(self):
        return getattr(self.event, "breakpoints", [None])[0]

    def on_stop(self, event):
        self.event = event
        if not self.travelling:
            self.present()

    def present(self):
        stop = self.hit()
        if isinstance(stop, Stop):
            say("stopped at " + stop.words)
            if stop is self.failure:
                list_threads()
        hidden = isinstance(stop, Stop) or is_ours(gdb.newest_frame())
        if hidden or self.at_exit and self.travelling:
            own_frame().select()
        if hidden or self.travelling:
            gdb.execute("frame")

    def travel(self, *steps):
        """Repeats each step in turn, until it gives False or the target stops for a reason."""
        self.event, self.travelling = None, True
        try:
            for step in steps:
                while self.hit() is None and step():
                    pass
            if gdb.selected_thread() is None:
                raise gdb.GdbError("jostle: the run ended without reaching " + self.goal.words)
            if not isinstance(self.hit(), Stop):
                say("stopped at the end of the run" if self.at_exit
                    else "stopped without reaching " + self.goal.words)
            self.present()
        finally:
            self.travelling = False


class Live(Session):
    """gdb follows one process: `lineage` says which child to take, from 1, in each generation."""

    def __init__(self, lineage, is_entered, *arguments):
        super().__init__(*arguments)
        self.lineage = lineage
        self.announcement = Announcement()
        self.command, self.starter = (socket.socket(fileno=fd) for fd in (COMMAND_FD, STARTER_FD))
        gdb.execute("set sysroot /")
        if is_entered:  # that library would look for the threads in the runtime's own glibc
            gdb.execute("set libthread-db-search-path " + os.devnull)
        quietly("handle all nostop noprint pass")
        if self.at_exit:
            quietly("catch syscall %d" % SYS_EXIT_GROUP)
        Start("run", self)

    def descend(self):
        if not self.lineage:
            return
        quietly("catch fork")
        quietly("catch vfork")
        catches = gdb.breakpoints()[-2:]
        try:
            for side in (side for child in self.lineage
                         for side in ["parent"] * (child - 1) + ["child"]):
                quietly("continue")
                while self.hit() not in catches:  # the way there is not the user's concern
                    quietly("continue")
                gdb.execute("set follow-fork-mode " + side)
        finally:
            for catch in catches:
                catch.delete()
        quietly("stepi")
        gdb.execute("set follow-fork-mode parent")

    def resume(self):
        self.descend()
        self.announcement.enabled = True
        quietly("continue")
        while self.hit() == self.announcement:
            entered.update()
            quietly("continue")
        self.announcement.enabled = False
        entered.update()
        return False

    def present(self):
        entered.update()
        super().present()

    def start(self):
        if gdb.selected_thread() is not None:
            quietly("kill inferiors %d" % gdb.selected_inferior().num)
        entered.update([])
        self.command.send(b"r")
        answer = self.starter.recv(4)
        if len(answer) != 4:
            raise gdb.GdbError("jostle: the target did not start")
        with gdb.with_parameter("confirm", False):
            quietly("attach %d" % struct.unpack("<i", answer))
        self.starter.send(b"a")
        self.travel(self.resume)


class Recorded(Session):
    """rr has stopped at the end of the process, so the goal lies behind."""

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.beginning = None
        gdb.execute("set suppress-cli-notifications on")  # of the frame in which gdb connects

    def back(self):
        before = gdb.execute("when", to_string=True)
        quietly("reverse-continue")
        return gdb.execute("when", to_string=True) != before

    def forward(self):
        quietly("continue")
        return False

    def start(self):
        gdb.execute("set suppress-cli-notifications off")
        quietly("handle all nostop noprint")
        if not entered.frames and read_list():
            entered.update()
            self.reminder = Reminder()
            # Further back the runtime is not loaded, and gdb would forget the stops that are in it.
            self.beginning = Stop("jostle_enter", "the start of the program")
        if self.at_exit:
            self.travel()
            return
        if self.beginning:
            self.beginning.enabled = False
        self.failure.enabled = self.goal is self.failure
        # Going back through a process that never called exec, rr can miss a breakpoint.
        self.travel(self.back, self.forward)
        self.failure.enabled = True
        if self.beginning:
            self.beginning.enabled = True
