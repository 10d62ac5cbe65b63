"""What `jostle debug` loads into gdb. It takes the target to the failure or to an intervention,
hides jostle's frames, and keeps breakpoints clear of the jumps that jostle writes into code."""

import bisect
import os
import socket
import struct
import urllib.parse

import gdb

# The sockets that the command passes: one to ask it for a run, one to that run's starter.
COMMAND_FD, STARTER_FD = 3, 4
PLUMBING = ("libc.so", "libstdc++.so", "libc++", "libgcc_s.so", "ld-linux", "libasan", "libtsan",
            "libubsan")
SANITIZER_PREFIXES = ("__asan", "__tsan", "__ubsan", "__sanitizer", "__interceptor")


def say(text):
    print("jostle: " + text)


def quietly(command):
    return gdb.execute("with suppress-cli-notifications on -- " + command, to_string=True)


def library_of(frame):
    return os.path.basename(gdb.solib_name(frame.pc()) or "")


def is_ours(frame):
    return library_of(frame).startswith("libjostle.so")


def is_plumbing(frame):
    table = frame.find_sal().symtab
    return (is_ours(frame) or frame.type() == gdb.SIGTRAMP_FRAME
            or library_of(frame).startswith(PLUMBING)
            or (frame.name() or "").startswith(SANITIZER_PREFIXES)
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


class BreakpointMover:
    """A breakpoint among instructions that have been moved would be missed, or would break the jump
    that replaces them. It becomes a hardware one on the first of them, which alters no code."""

    def __init__(self, path):
        with open(path, "rb") as table:
            data = table.read()
        self.stretches = sorted(struct.iter_unpack("<QQ", data[:len(data) // 16 * 16]))
        self.stand_ins = {}
        self.busy = False
        gdb.events.breakpoint_created.connect(self.update)
        gdb.events.breakpoint_modified.connect(self.update)
        gdb.events.breakpoint_deleted.connect(self.forget)

    def stretch_start(self, address):
        index = bisect.bisect(self.stretches, (address + 1, 0)) - 1
        if index >= 0 and address <= self.stretches[index][1]:
            return self.stretches[index][0]
        return None

    def update(self, point):
        if self.busy or not point.visible or point.type != gdb.BP_BREAKPOINT:
            return
        self.busy = True
        try:
            for location in point.locations:
                start = self.stretch_start(location.address or 0) if location.enabled else None
                if start is not None:
                    location.enabled = False
                    self.add_stand_in(point, start)
            for stand_in in self.stand_ins.get(point.number, {}).values():
                if stand_in.is_valid():
                    stand_in.enabled, stand_in.condition = point.enabled, point.condition
        finally:
            self.busy = False

    def add_stand_in(self, point, start):
        stand_ins = self.stand_ins.setdefault(point.number, {})
        if start not in stand_ins:
            say("code there has been moved, so a hardware breakpoint stands in for %d"
                % point.number)
            stand_ins[start] = gdb.Breakpoint("*%#x" % start, gdb.BP_HARDWARE_BREAKPOINT,
                                              temporary=point.temporary)

    def forget(self, point):
        for stand_in in self.stand_ins.pop(point.number, {}).values():
            if stand_in.is_valid():
                stand_in.delete()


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
    threads = [thread for inferior in gdb.inferiors() for thread in inferior.threads()]
    for thread in sorted(threads, key=lambda thread: thread.global_num):
        thread.switch()
        frame = own_frame()
        place = frame.find_sal()
        where = " at %s:%d" % (place.symtab.filename, place.line) if place.symtab else ""
        number = "%d.%d" % (thread.inferior.num, thread.num) if len(gdb.inferiors()) > 1 \
            else thread.num
        print("%s thread %s in %s%s" % ("*" if thread == current else " ", number,
                                        frame.name() or "??", where))
    current.switch()


class Session:
    """Settings and stops that a live target and a recording share."""

    def __init__(self, number, moved_code):
        moved_code = urllib.parse.unquote_to_bytes(moved_code)
        self.event = None
        self.travelling = False
        for setting in ("print thread-events off", "print inferior-events off"):
            gdb.execute("set " + setting)
        gdb.frame_filters[FrameHider.name] = FrameHider()
        if hasattr(gdb, "BreakpointLocation") and os.path.isfile(moved_code):
            self.mover = BreakpointMover(moved_code)
        self.failure = Stop("jostle_run_failed", "the failure")
        self.goal = self.failure
        if number:
            self.goal = Stop("jostle_intervened", "intervention %d" % number, number)
        gdb.events.stop.connect(self.on_stop)
        Start("jostle-start", self)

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
            own_frame().select()
        if isinstance(stop, Stop) or self.travelling:
            gdb.execute("frame")

    def travel(self, step):
        """Repeats `step` until it gives False or a breakpoint is hit."""
        self.event, self.travelling = None, True
        try:
            while self.hit() is None and step():
                pass
            if self.hit() is not None:
                self.present()
        finally:
            self.travelling = False
        if self.hit() is None:
            raise gdb.GdbError("jostle: the run ended without reaching " + self.goal.words)


class Live(Session):
    def __init__(self, number, moved_code):
        super().__init__(number, moved_code)
        self.command, self.starter = (socket.socket(fileno=fd) for fd in (COMMAND_FD, STARTER_FD))
        for setting in ("sysroot /", "detach-on-fork off", "schedule-multiple on"):
            gdb.execute("set " + setting)
        quietly("handle all nostop noprint pass")
        Start("run", self)

    def resume(self):
        """Goes on past an exec, or the end of one of several processes."""
        alive = [inferior for inferior in gdb.inferiors() if inferior.threads()]
        if not alive or isinstance(self.event, gdb.SignalEvent):
            return False
        if gdb.selected_thread() is None:
            alive[0].threads()[0].switch()
        quietly("continue")
        return True

    def start(self):
        for inferior in reversed(gdb.inferiors()):
            if inferior.threads():
                quietly("kill inferiors %d" % inferior.num)
        self.command.send(b"r")
        answer = self.starter.recv(4)
        if len(answer) != 4:
            raise gdb.GdbError("jostle: the target did not start")
        quietly("inferior 1")
        with gdb.with_parameter("confirm", False):
            quietly("attach %d" % struct.unpack("<i", answer))
        self.starter.send(b"a")
        self.travel(self.resume)


class Recorded(Session):
    """rr has stopped at the end of the process, so the goal lies behind."""

    def back(self):
        before = gdb.execute("when", to_string=True)
        quietly("reverse-continue")
        return gdb.execute("when", to_string=True) != before

    def start(self):
        quietly("handle all nostop noprint")
        self.failure.enabled = self.goal is self.failure
        self.travel(self.back)
        self.failure.enabled = True
