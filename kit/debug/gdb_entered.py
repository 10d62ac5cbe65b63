"""Gives gdb the symbols of a program that the runtime has loaded itself, such as a static one, and
the frames of its code that has no unwind tables. gdb_script.py imports it."""

import array
import bisect
import collections
import os

import gdb
import gdb.unwinder

from gdb_moved import FrameId, quietly

# See struct patch_frame in kit/protocol/patch.h.
Frames = collections.namedtuple("Frames", "bias addresses offsets bp_offsets")
FROM_BP = 1 << 31


def read_list():
    """The lines that kit/runtime/entry/debugger.c writes."""
    try:
        text = gdb.parse_and_eval("(char *) &jostle_entered_modules").string(errors="replace")
    except gdb.error:
        return []
    return text.split("\n")[:-1]


def quoted(path):
    return '"%s"' % path.replace("\\", "\\\\").replace('"', '\\"')


class EnteredModules(gdb.unwinder.Unwinder):
    def __init__(self):
        super().__init__("jostle-entered")
        self.files, self.frames = {}, {}
        gdb.unwinder.register_unwinder(None, self)
        gdb.events.breakpoint_created.connect(self.keep_out_of_runtime)
        gdb.events.breakpoint_modified.connect(self.keep_out_of_runtime)

    def keep_out_of_runtime(self, point):
        """The runtime has wrappers with libc's names. It changes its own code as it starts, which
        a breakpoint there would spoil."""
        if not self.files or not point.visible or point.type != gdb.BP_BREAKPOINT:
            return
        for location in point.locations:
            if location.enabled and "libjostle" in (gdb.solib_name(location.address or 0) or ""):
                location.enabled = False

    def add(self, line):
        bias, address, size, path = line.split(" ", 3)
        copy = gdb.parameter("sysroot").rstrip("/") + path
        path = copy if os.path.isfile(copy) else path
        if os.path.isfile(path) and (bias, path) not in self.files.values():
            quietly("with confirm off -- add-symbol-file %s -o %s" % (quoted(path), bias))
            self.files[line] = bias, path
        rows = array.array("i")
        if int(size):
            rows.frombytes(gdb.selected_inferior().read_memory(int(address), int(size)))
        self.frames[line] = Frames(int(bias), rows[0::3], rows[1::3], rows[2::3])

    def update(self, lines=None):
        lines = read_list() if lines is None else lines
        for line in set(self.frames) - set(lines):
            del self.frames[line]
            path = self.files.pop(line, (None, None))[1]
            if any(loaded.username == path for loaded in gdb.objfiles()):
                quietly("with confirm off -- remove-symbol-file " + quoted(path))
        for line in lines:
            if line not in self.frames:
                self.add(line)

    def rule_at(self, pc):
        for frames in self.frames.values():
            index = bisect.bisect(frames.addresses, pc - frames.bias) - 1
            if index >= 0 and frames.offsets[index]:
                return frames.offsets[index], frames.bp_offsets[index]
        return None

    def __call__(self, frame):
        pc = frame.read_register("rip")
        rule = self.rule_at(int(pc) - (frame.level() > 0)) if self.frames else None
        if rule is None:
            return None
        offset, bp_offset = rule
        sp = frame.read_register("rsp")
        top = int(frame.read_register("rbp") if offset & FROM_BP else sp) + offset % FROM_BP
        saved = {"rip": -8, "rbp": bp_offset} if bp_offset else {"rip": -8}
        caller = frame.create_unwind_info(FrameId(gdb.Value(top).cast(sp.type), pc))
        caller.add_saved_register("rsp", gdb.Value(top).cast(sp.type))
        for name, place in saved.items():
            word = gdb.selected_inferior().read_memory(top + place, 8)
            caller.add_saved_register(name, gdb.Value(word, frame.read_register(name).type))
        if not bp_offset:
            caller.add_saved_register("rbp", frame.read_register("rbp"))
        return caller


class Announcement(gdb.Breakpoint):
    """Where a module's symbols can be loaded before its code runs, for breakpoints in it."""

    def __init__(self):
        quietly("set breakpoint pending on")
        super().__init__("jostle_module_entered", internal=True)
        quietly("set breakpoint pending auto")
        self.silent = True


class Reminder(gdb.Breakpoint):
    """Going backwards, rr replays from an earlier moment, and drops a breakpoint in code that is
    not mapped by then. It sets them all again when it passes one of these, which never stops."""

    def __init__(self):
        address = int(gdb.parse_and_eval("(long) &jostle_module_entered"))
        super().__init__("*%#x" % address, gdb.BP_HARDWARE_BREAKPOINT, internal=True)
        self.condition = "0"  # rr tests this itself, so gdb never hears of it
