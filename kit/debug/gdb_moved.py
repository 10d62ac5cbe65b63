"""Makes up in gdb for the instructions that jostle has moved to trampolines. gdb_script.py imports
it."""

import array
import bisect
import collections
import re
import struct

import gdb
import gdb.unwinder

JUMP = 0xe9
REGISTERS = ["rax", "rbx", "rcx", "rdx", "rsi", "rdi", "rbp", "rsp"] + [
    "r%d" % number for number in range(8, 16)]

Part = collections.namedtuple("Part", "bias jump anchor size offsets addresses starts")
FrameId = collections.namedtuple("FrameId", "sp pc")


def say(text):
    print("jostle: " + text)


def quietly(command):
    return gdb.execute("with suppress-cli-notifications on -- " + command, to_string=True)


def is_in_no_file():
    """Whether the thread is in generated code, such as the stubs of rr's software counters."""
    frame = gdb.newest_frame()
    if frame.name() or gdb.solib_name(frame.pc()):
        return False
    sections = re.findall(r"(0x\w+) - (0x\w+) is", gdb.execute("info files", to_string=True))
    return not any(int(start, 0) <= frame.pc() < int(end, 0) for start, end in sections)


class MovedCode:
    """The table that kit/debug/hosted.h describes."""

    def __init__(self, data):
        self.parts, self.bases = [], {}
        header, at = struct.Struct("<5Q"), 0
        while at + header.size <= len(data):
            *fields, count = header.unpack_from(data, at)
            at += header.size + 12 * count
            rows = array.array("I", data[at - 12 * count:at] if at <= len(data) else b"")
            self.parts.append(Part(*fields, rows[0::3], rows[1::3], rows[2::3]))
        gdb.events.cont.connect(lambda event: self.bases.clear())

    def window_start(self, address):
        for part in self.parts:
            if 0 <= address - part.bias < 1 << 32 and address - part.bias in part.addresses:
                return part.bias + part.starts[part.addresses.index(address - part.bias)]
        return None

    def base(self, part):
        """Where the part's code lies in the current process, found by following its jump."""
        inferior, jump = gdb.selected_inferior(), part.bias + part.jump
        if (inferior.num, jump) not in self.bases:
            try:
                opcode, distance = struct.unpack("<Bi", inferior.read_memory(jump, 5))
            except (gdb.error, OverflowError):
                opcode = None
            self.bases[inferior.num, jump] = \
                jump + 5 + distance - part.anchor if opcode == JUMP else None
        return self.bases[inferior.num, jump]

    def original(self, pc):
        """The instruction for which a trampoline's code stands, or None elsewhere."""
        for part in self.parts:
            base = self.base(part)
            if base is not None and 0 <= pc - base < part.size:
                index = bisect.bisect(part.offsets, pc - base) - 1
                return part.bias + part.addresses[index] if index >= 0 else None
        return None


class TrampolineUnwinder(gdb.unwinder.Unwinder):
    """Shows a trampoline as called from the instruction that it stands for."""

    def __init__(self, moved):
        super().__init__("jostle")
        self.moved = moved

    def __call__(self, frame):
        pc = frame.read_register("rip")
        original = self.moved.original(int(pc)) if frame.level() == 0 else None
        if original is None:
            return None
        caller = frame.create_unwind_info(FrameId(frame.read_register("rsp"), pc))
        for name in REGISTERS:
            caller.add_saved_register(name, frame.read_register(name))
        # gdb looks up a caller at the byte before its address.
        caller.add_saved_register("rip", gdb.Value(original + 1).cast(pc.type))
        return caller


class Stepper:
    """gdb ends a `next` or `step` at a jump to a trampoline, and starts one in jostle's own frames.
    At such a stop, this takes the thread through those and on to the next line."""

    def __init__(self, unwinder, is_ours, is_plumbing):
        self.unwinder, self.is_ours, self.is_plumbing = unwinder, is_ours, is_plumbing
        self.command = self.frame = self.line = self.landing = None
        self.interrupted = self.step_mode = False
        gdb.events.stop.connect(self.on_stop)
        gdb.events.before_prompt.connect(self.end)

    def on_stop(self, event):
        self.interrupted |= isinstance(event, gdb.SignalEvent) or any(
            point != self.landing for point in getattr(event, "breakpoints", []))

    def can_go_on(self):
        return not self.interrupted and gdb.selected_thread() is not None

    def is_aside(self):
        return self.can_go_on() and (self.is_ours(gdb.newest_frame()) or is_in_no_file())

    def pass_instruction(self):
        frame = gdb.newest_frame()
        instruction = frame.architecture().disassemble(frame.pc())[0]
        # Stepping over the flags' trip to the stack would leave the trap flag set.
        if not instruction["asm"].startswith(("call", "pushf", "popf")):
            quietly("stepi")
            return
        self.landing = gdb.Breakpoint("*%#x" % (frame.pc() + instruction["length"]), internal=True)
        self.landing.thread = gdb.selected_thread().global_num
        try:
            quietly("continue")
        finally:
            self.landing.delete()

    def begin(self, command):
        if self.command or gdb.selected_thread() is None:
            return
        self.command, self.interrupted = command, False
        self.frame = gdb.selected_frame()
        self.line = self.frame.find_sal().line
        self.step_mode = gdb.parameter("step-mode")
        # With the unwinder, gdb would wait for a trampoline to return, which it never does.
        self.unwinder.enabled = False
        gdb.invalidate_cached_frames()
        gdb.set_parameter("step-mode", self.step_mode or self.is_aside())

    def end(self):
        if self.command:
            self.command = None
            self.unwinder.enabled = True
            gdb.invalidate_cached_frames()
            gdb.set_parameter("step-mode", self.step_mode)

    def is_unfinished(self):
        return (self.command and self.is_aside()
                and "after being stepped" in gdb.execute("info program", to_string=True))

    def is_in_callee(self):
        frame = gdb.newest_frame()
        while frame.type() == gdb.INLINE_FRAME:
            frame = frame.older()
        return self.frame.is_valid() and self.frame.level() > frame.level()

    def next_move(self):
        """What is left of the command once the thread is back in real code, or None."""
        frame = gdb.newest_frame()
        place = frame.find_sal()
        if self.is_in_callee():
            enters = self.command == "step" and place.symtab and not self.is_plumbing(frame)
            return None if enters else "finish"
        return self.command if place.line == self.line or place.pc != frame.pc() else None

    def finish(self):
        gdb.set_parameter("step-mode", self.step_mode)
        move = None
        while self.is_aside() or (move == "finish" and self.can_go_on()):
            while self.is_aside():
                self.pass_instruction()
            move = self.next_move() if self.can_go_on() else None
            if move:
                quietly(move)


class BreakpointMover:
    """A breakpoint on a moved instruction would be missed, or would break the jump that replaces
    it. It becomes a hardware one at that jump, which alters no code."""

    def __init__(self, moved):
        self.moved = moved
        self.stand_ins = {}
        self.busy = False
        gdb.events.breakpoint_created.connect(self.update)
        gdb.events.breakpoint_modified.connect(self.update)
        gdb.events.breakpoint_deleted.connect(self.forget)

    def update(self, point):
        if self.busy or not point.visible or point.type != gdb.BP_BREAKPOINT:
            return
        self.busy = True
        try:
            for location in point.locations:
                start = self.moved.window_start(location.address or 0) if location.enabled else None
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
        # gdb may be walking its list of breakpoints, so none can go just now.
        for stand_in in self.stand_ins.pop(point.number, {}).values():
            if stand_in.is_valid():
                stand_in.enabled = False
                gdb.post_event(lambda gone=stand_in: gone.is_valid() and gone.delete())
