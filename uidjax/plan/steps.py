"""A plan is a DAG of steps, each of which makes one table. Equal steps are one step."""

import math
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from operator import attrgetter
from typing import Any, NamedTuple

Scope = frozenset[int]


class Op(NamedTuple):
    """How a step combines its operands entry by entry, and how it then eliminates variables.

    Both are names in `uidjax.engine.operations.BINARY`.
    """

    combine: str
    eliminate: str


SUM_PRODUCT = Op("multiply", "add")
MAX_SUM = Op("add", "maximum")
MAX_OF_BRANCHES = Op("maximum", "maximum")
INPUT = Op("input", "")
LOOP = Op("loop", "")
COMMUTATIVE = {"add", "multiply", "maximum"}


@dataclass(slots=True, eq=False)
class Step:
    """One table of a plan: the operands combined over `span`, with the variables outside `scope` eliminated.

    Steps never change. They compare by identity, since the builder returns the same object for equal ones.
    """

    number: int
    op: Op
    operands: tuple["Step", ...] = field(repr=False)
    scope: Scope
    span: Scope
    size: int
    """The number of entries over `scope`."""
    work: int
    """The number of entries over `span`."""
    detail: Any = None
    """An `Input` or a `Loop`, for those two kinds of step."""


class Input(NamedTuple):
    """Where an input step finds its table, and the order of that table's axes."""

    key: Hashable
    axes: tuple[int, ...]


@dataclass(frozen=True, eq=False)
class Plan:
    """The steps that some outputs need, in the order in which they run."""

    steps: tuple[Step, ...] = field(repr=False)
    outputs: tuple[Step, ...]
    sizes: Sequence[int] = field(repr=False)
    """The number of states of each variable."""
    full_caches: tuple[Step, ...] = field(default=(), repr=False)
    """The steps of the original plan that stay outside a loop which would otherwise repeat them."""
    partial_caches: Mapping[Step, "PartialCache"] = field(default_factory=dict, repr=False)
    """The steps, in loops at any depth, of which some blocks are kept for next time."""

    @cached_property
    def last_readers(self) -> dict[Step, Step]:
        """For each table that is not an output, the step after which it is freed."""
        last = {operand: step for step in self.steps for operand in step.operands}
        for output in self.outputs:
            last.pop(output, None)
        return last


@dataclass(frozen=True, eq=False)
class Loop:
    """Computes a step one block at a time: `body` runs once for each combination of states of `cut`.

    Blocks are laid side by side over the cut variables in the step's scope, and reduced by `eliminate` over the others.
    The key of each input of the body is a pair: the position of one of the step's operands, and the cut variables at
    which to slice it.
    """

    body: Plan
    cut: tuple[int, ...]
    eliminate: str
    blocks: int


class PartialCache(NamedTuple):
    """Room for the first `blocks` results of a step, filed under the states of the variables in `context`."""

    context: tuple[int, ...]
    blocks: int
    origin: Step
    """The step of the original plan whose blocks these are."""


by_number = attrgetter("number")
by_scope = attrgetter("scope")
by_size = attrgetter("size")


class Builder:
    """Makes steps, and returns the existing one when asked for the same again.

    >>> build = Builder(sizes=[2, 3])
    >>> prior, joy = build.input("prior", (0,)), build.input("joy", (0, 1))
    >>> build.step(SUM_PRODUCT, [prior, joy], drop=[0]) is build.step(SUM_PRODUCT, [joy, prior], drop=[0])
    True
    """

    def __init__(self, sizes: Sequence[int]) -> None:
        self.sizes = sizes
        self._size_of = sizes.__getitem__
        self._steps: dict[Hashable, Step] = {}

    def size(self, variables: Iterable[int]) -> int:
        """The number of entries in a table over these variables."""
        return math.prod(map(self._size_of, variables))

    def input(self, key: Hashable, axes: tuple[int, ...]) -> Step:
        """A table that the caller supplies under `key`."""
        source = Input(key, axes)
        return self._steps.get(source) or self.special(INPUT, (), frozenset(axes), source)

    def special(self, op: Op, operands: tuple[Step, ...], scope: Scope, detail: Hashable) -> Step:
        """A step that its `detail` describes in full."""
        size = self.size(scope)
        step = self._steps[detail] = Step(len(self._steps), op, operands, scope, scope, size, size, detail)
        return step

    def step(self, op: Op, operands: Sequence[Step], drop: Iterable[int] = ()) -> Step:
        """Combines the operands and eliminates those variables of `drop` that they have."""
        if len(operands) == 2:
            first, second = operands
            span = first.scope | second.scope
            ordered: tuple[Step, ...] = (
                (second, first) if second.number < first.number and op.combine in COMMUTATIVE else (first, second)
            )
        else:
            span = frozenset().union(*map(by_scope, operands))
            ordered = tuple(sorted(operands, key=by_number) if op.combine in COMMUTATIVE else operands)
        scope = span.difference(drop) if drop else span
        if len(operands) == 1 and len(scope) == len(span):
            return operands[0]
        key = (op, ordered, scope)
        step = self._steps.get(key)
        if step is None:
            size = math.prod(map(self._size_of, scope))
            work = size if scope is span else math.prod(map(self._size_of, span))
            step = self._steps[key] = Step(len(self._steps), op, ordered, scope, span, size, work)
        return step

    def plan(self, *outputs: Step) -> Plan:
        return plan_of(outputs, self.sizes)


def plan_of(outputs: Sequence[Step], sizes: Sequence[int]) -> Plan:
    """The steps that the outputs need, in the order in which they were built."""
    needed, stack = set(outputs), list(outputs)
    while stack:
        for operand in stack.pop().operands:
            if operand not in needed:
                needed.add(operand)
                stack.append(operand)
    return Plan(tuple(sorted(needed, key=by_number)), tuple(outputs), sizes)
