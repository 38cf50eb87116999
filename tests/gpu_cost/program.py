"""Reads the text of a program compiled for a GPU, and lists the kernels and waits that one call executes."""

import math
import re
from collections import defaultdict
from typing import NamedTuple

from tests.gpu_cost.loops import LABEL

OUTSIDE = "outside loops"
NO_KERNEL = {"parameter", "constant", "tuple", "get-tuple-element", "bitcast", "opt-barrier", "after-all"}
COMPUTATION = re.compile(r"^(ENTRY|%\S+) [^\n]*\{\n(.*?)^\}", re.MULTILINE | re.DOTALL)
INSTRUCTION = re.compile(r"^\s+(?:ROOT )?(%\S+) = (\(.*?\)|\S+) ([a-z-]+)\((.*)", re.MULTILINE)
NAME = re.compile(r"%[\w.-]+")
SECTOR = 32  # the fewest bytes that a GPU reads or writes at once
INDEX_BYTES = 4


class Instruction(NamedTuple):
    name: str
    shape: str
    kind: str
    rest: str  # the operands and attributes

    @property
    def operands(self):
        return NAME.findall(self.rest.split(")")[0])

    def callee(self, attribute):
        return re.search(rf"{attribute}=({NAME.pattern})", self.rest)[1]


class Event(NamedTuple):
    """A kernel or a wait, with how often a call executes it."""

    loop: str  # the innermost one
    times: float
    kernel: Instruction | None = None  # None for a wait
    bytes_moved: int = 0  # each time


def size_of(shape):
    """In bytes, of a shape such as `(s32[4,16]{1,0}, pred[4]{0})`."""
    arrays = re.findall(r"[a-z]+(\d*)\[([\d,]*)\]", shape)
    return sum(int(bits or 8) // 8 * math.prod(map(int, re.findall(r"\d+", dims))) for bits, dims in arrays)


class Program:
    def __init__(self, text):
        self.computations = {
            name: [Instruction(*parts) for parts in INSTRUCTION.findall(body)]
            for name, body in COMPUTATION.findall(text)
        }

    def events(self, mean_turns, computation="ENTRY", times=1.0, loop=OUTSIDE):
        """`mean_turns` is by label, and lacks the loops that were never entered. Every branch counts."""
        instructions = self.computations[computation]
        sizes = {each.name: size_of(each.shape) for each in instructions}
        for each in instructions:
            if each.kind == "while":
                yield from self._loop_events(each, mean_turns, times, loop)
            elif each.kind in ("conditional", "call"):
                for callee in filter(self.computations.get, NAME.findall(each.rest)):
                    yield from self.events(mean_turns, callee, times, loop)
            elif each.kind == "fusion":
                yield Event(loop, times, each, self._fusion_traffic(each))
            elif each.kind not in NO_KERNEL:
                yield Event(loop, times, each, sum(sizes[name] for name in [each.name, *each.operands]))

    def _loop_events(self, instruction, mean_turns, times, outer):
        body = instruction.callee("body")
        if fixed := re.search(r'known_trip_count":\{"n":"(\d+)', instruction.rest):
            yield from self.events(mean_turns, body, times * int(fixed[1]), outer)
            return
        label = re.findall(rf"{LABEL}[\w.-]+", instruction.rest)[-1]
        turns = mean_turns.get(label, 0)
        loop = f"{label.removeprefix(LABEL)}, {turns:.1f} turns"
        yield Event(loop, times * (turns + 1))
        yield from self.events(mean_turns, instruction.callee("condition"), times * (turns + 1), loop)
        yield from self.events(mean_turns, body, times * turns, loop)

    def _fusion_traffic(self, fusion):
        """Bytes read and written. A gather or a scatter touches a sector a row, up to the whole array."""
        body = self.computations[fusion.callee("calls")]
        sizes, readers = {each.name: size_of(each.shape) for each in body}, defaultdict(list)
        for each in body:
            for place, operand in enumerate(each.operands):
                readers[operand].append((each, place))
        left_in_place = []

        def read_from(name):
            total = 0
            for reader, place in readers[name]:
                others = [sizes[operand] for operand in reader.operands[1:]]
                if reader.kind in ("bitcast", "transpose", "reshape"):
                    total += read_from(reader.name)
                elif place == 0 and reader.kind in ("slice", "dynamic-slice"):
                    total += sizes[reader.name]
                elif place == 0 and reader.kind == "gather":
                    total += max(sizes[reader.name], others[0] // INDEX_BYTES * SECTOR)
                elif place == 0 and reader.kind == "scatter":
                    written = max(others[1], others[0] // INDEX_BYTES * SECTOR)
                    left_in_place.append(max(sizes[reader.name] - written, 0))
                elif place == 0 and reader.kind == "dynamic-update-slice":
                    left_in_place.append(sizes[reader.name] - others[0])
                else:
                    total += sizes[name]
            return min(total, sizes[name]) if readers[name] else sizes[name]

        read = sum(read_from(each.name) for each in body if each.kind == "parameter")
        return read + max(size_of(fusion.shape) - sum(left_in_place), 0)
