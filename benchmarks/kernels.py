"""Counts what a compiled program asks of a GPU: kernels, round trips to the host, and bytes moved.

The counts come from the compiler's final HLO text. A kernel moves its operands and its results, except
that a slice, a gather or a write in place moves only its small side. Caches are ignored.
"""

import collections
import functools
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

_FREE = {"parameter", "constant", "tuple", "get-tuple-element", "bitcast", "after-all", "partition-id"}
_READS_A_PART = {"slice", "dynamic-slice", "gather"}
_UPDATE_OPERAND = {"dynamic-update-slice": 1, "scatter": 2}  # these write into their first operand
_COMPUTATION = re.compile(r"^(ENTRY )?%(\S+) [^\n]*\{\n(.*?)^\}", re.MULTILINE | re.DOTALL)
_INSTRUCTION = re.compile(r"\s*(?:ROOT )?%(\S+) = (.*?) ([a-z][a-z0-9-]*)\((.*?)\)(,.*)?$")
_ARRAY = re.compile(r"\b(?:pred|[a-z]+(\d+)\w*)\[([\d,]*)\]")


class Instruction(NamedTuple):
    name: str
    sizes: list[int]  # in bytes, of each array in its result
    operation: str
    operands: list[str]
    attributes: str

    def called(self, role: str) -> str:
        """The name of the computation in a role such as `body`."""
        return re.findall(rf"\b{role}=%([^\s,]+)", self.attributes)[0]


class Launch(NamedTuple):
    instruction: Instruction
    times: float
    bytes_each: int


class Counts(NamedTuple):
    kernels: float
    round_trips: float
    bytes_moved: float


class CompiledText:
    def __init__(self, hlo: str) -> None:
        self._computations = dict[str, dict[str, Instruction]]()
        for is_entry, name, body in _COMPUTATION.findall(hlo):
            self._computations[name] = {each.name: each for each in map(_parse, body.splitlines())}
            if is_entry:
                self._entry = name

    def count(self, trips: Sequence[float], scopes: Mapping[str, float] = {}) -> Counts:
        """The counts for one call.

        Args:
            trips: how often a loop with no fixed length goes round: one entry for the outermost such loops,
                one for those inside them, and so on. A GPU asks the host before each trip and after the last.
            scopes: the trips of loops that stand directly in a `jax.named_scope`, by its name.
        """
        launches = list(self.launches(trips, scopes))
        kernels = [launch for launch in launches if launch.instruction.operation != "while"]
        return Counts(
            kernels=sum(launch.times for launch in kernels),
            round_trips=sum(launch.times for launch in launches if launch.instruction.operation == "while"),
            bytes_moved=sum(launch.times * launch.bytes_each for launch in kernels),
        )

    def launches(
        self, trips: Sequence[float], scopes: Mapping[str, float], computation: str = "", times: float = 1
    ) -> Iterator[Launch]:
        """Each kernel, and each loop that asks the host whether to go on."""
        instructions = self._computations[computation or self._entry]
        for each in instructions.values():
            if each.operation == "while":
                if known := re.findall(r'"known_trip_count":\{"n":"(\d+)"', each.attributes):
                    yield from self.launches(trips, scopes, each.called("body"), times * int(known[0]))
                else:
                    scope = "".join(re.findall(r'(\w+)\)*/while"', each.attributes))
                    own = scopes.get(scope, trips[0])
                    yield Launch(each, times * (own + 1), 0)
                    yield from self.launches(trips[1:], scopes, each.called("condition"), times * (own + 1))
                    yield from self.launches(trips[1:], scopes, each.called("body"), times * own)
            elif each.operation == "call":
                yield from self.launches(trips, scopes, each.called("to_apply"), times)
            elif each.operation == "conditional":
                raise NotImplementedError("a program with branches cannot be counted")
            elif each.operation not in _FREE and '"AllocateBuffer"' not in each.attributes:
                yield Launch(each, times, self._bytes_moved(each, instructions))

    def _bytes_moved(self, kernel: Instruction, around: dict[str, Instruction]) -> int:
        if kernel.operation == "fusion":
            return _fusion_bytes(self._computations[kernel.called("calls")])
        if kernel.operation in _READS_A_PART:
            return 2 * sum(kernel.sizes)
        if kernel.operation in _UPDATE_OPERAND:
            return 2 * sum(around[kernel.operands[_UPDATE_OPERAND[kernel.operation]]].sizes)
        is_product = "__cublas" in kernel.attributes and len(kernel.sizes) > 1  # its last result is scratch
        results = kernel.sizes[:-1] if is_product else kernel.sizes
        return sum(results) + sum(sum(around[name].sizes) for name in kernel.operands)


def _parse(line: str) -> Instruction:
    name, shape, operation, operands, attributes = _INSTRUCTION.findall(line)[0]
    sizes = [
        int(bits or 8) // 8 * math.prod(int(n) for n in dimensions.split(",") if n)
        for bits, dimensions in _ARRAY.findall(shape)
    ]
    return Instruction(name, sizes, operation, re.findall(r"%([^\s,)]+)", operands), attributes)


def _fusion_bytes(inside: dict[str, Instruction]) -> int:
    users = collections.defaultdict[str, list[Instruction]](list)
    for each in inside.values():
        for operand in each.operands:
            users[operand].append(each)

    @functools.cache
    def part_read(name: str) -> float:
        """The fraction of an array that the kernel needs."""

        def share(user: Instruction) -> float:
            if user.operation in _READS_A_PART and user.operands[0] == name:
                return part_read(user.name) * sum(user.sizes) / max(sum(inside[name].sizes), 1)
            if user.operation in _UPDATE_OPERAND:
                return user.operands[0] != name
            return part_read(user.name)

        return min(sum(map(share, users[name])), 1) if users[name] else 1

    def written(result: Instruction) -> int:
        if result.operation in ("tuple", "bitcast"):
            return sum(written(inside[name]) for name in result.operands)
        if result.operation in _UPDATE_OPERAND:
            return sum(inside[result.operands[_UPDATE_OPERAND[result.operation]]].sizes)
        return sum(result.sizes)

    *_, root = inside.values()
    operands = [each for each in inside.values() if each.operation == "parameter"]
    for name in reversed(inside):  # from the root backwards, so that the recursion stays shallow
        part_read(name)
    return written(root) + round(sum(part_read(each.name) * sum(each.sizes) for each in operands))
