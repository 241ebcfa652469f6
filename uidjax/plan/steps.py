"""A plan is a DAG of steps, each of which makes one table. Equal steps are one step."""

import math
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from operator import attrgetter
from typing import Any, NamedTuple

from uidjax.graph import reachable

Scope = frozenset[int]


class Op(NamedTuple):
    """How a step combines its operands entry by entry, and how it then eliminates variables.

    Both are names in `uidjax.engine.operations.BINARY`.
    """

    combine: str
    eliminate: str


SUM_PRODUCT = Op("multiply", "add")
MAX_SUM = Op("add", "maximum")
MAX_PRODUCT = Op("multiply", "maximum")
LOG_SUM = Op("add", "logaddexp")
MAX_OF_BRANCHES = Op("maximum", "maximum")
INPUT = Op("input", "")
LOOP = Op("loop", "")
RESULT = Op("result", "")
"""A further result of the loop that is its operand."""
COMMUTATIVE = {"add", "multiply", "maximum"}
COMPARISONS = {"equal", "greater"}
"""Their results are 0 or 1, and have no derivative."""


@dataclass(slots=True, eq=False)
class Step:
    """One table of a plan: the operands combined over `cluster`, with the variables outside `scope` eliminated.

    Steps never change. They compare by identity, since the builder returns the same object for equal ones.
    """

    number: int
    op: Op
    operands: tuple["Step", ...] = field(repr=False)
    scope: Scope
    cluster: Scope
    size: int
    """The number of entries over `scope`."""
    work: int
    """The number of entries over `cluster`."""
    detail: Any = None
    """An `Input`, a `Loop`, or a result's position among the outputs of its loop's body."""

    @property
    def eliminated(self) -> Scope:
        return self.cluster - self.scope


class Input(NamedTuple):
    """Where an input step finds its table, and the order of that table's axes."""

    key: Hashable
    axes: tuple[int, ...]


@dataclass(frozen=True)
class Constant:
    """The key of a small input that brings its own entries, so that no caller has to supply it."""

    entries: tuple[float, ...] | bytes


def table_for(key: Hashable, tables: Mapping[Hashable, Any]) -> Any:
    if not isinstance(key, Constant):
        return tables[key]
    return memoryview(key.entries) if isinstance(key.entries, bytes) else key.entries


Rewrite = Callable[["Builder", Step, list[Step]], Step | None]
"""From a step and its rewritten operands, what stands in its place. None keeps the step as it is."""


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
    origin: "Plan | None" = field(default=None, repr=False)
    """The plan without loops that this one is a conditioned form of."""

    @property
    def inputs(self) -> list[Input]:
        return [step.detail for step in self.steps if step.op is INPUT]

    @property
    def given_steps(self) -> list[Step]:
        """The inputs whose tables the caller supplies."""
        return [step for step in self.steps if step.op is INPUT and not isinstance(step.detail.key, Constant)]

    @cached_property
    def last_readers(self) -> dict[Step, Step]:
        """For each table that is not an output, the step after which it is freed."""
        last = {operand: step for step in self.steps for operand in step.operands}
        for output in self.outputs:
            last.pop(output, None)
        return last

    def rewrite(self, rule: Rewrite, build: "Builder | None" = None) -> "Plan":
        """A copy in which `rule` has replaced some steps. It does not look inside loops."""
        build, made = build or Builder(self.sizes), dict[Step, Step]()
        for step in self.steps:
            operands = [made[operand] for operand in step.operands]
            made[step] = rule(build, step, operands) or build.copy(step, operands)
        return build.plan(*[made[output] for output in self.outputs])


@dataclass(frozen=True, eq=False)
class Loop:
    """Computes a step one block at a time: `body` runs once for each combination of states of `cutset`.

    Blocks are laid side by side over the cutset's variables in the step's scope, and reduced by `eliminate` over the
    others. The key of each input of the body is a pair: the position of one of the step's operands, and the variables
    at which to slice it.
    """

    body: Plan
    cutset: tuple[int, ...]
    eliminate: str
    blocks: int
    further: tuple[Scope, ...] = ()
    """The scopes of the results of the body's other outputs. A loop that runs backwards has one for each gradient."""


class PartialCache(NamedTuple):
    """Room for the first `blocks` results of a step, filed under the states of the variables in `context`."""

    context: tuple[int, ...]
    blocks: int
    origin: Step
    """The step of the original plan whose blocks these are."""


by_number = attrgetter("number")
by_scope = attrgetter("scope")
by_size = attrgetter("size")


def cluster_of(steps: Iterable[Step]) -> Scope:
    return frozenset().union(*map(by_scope, steps))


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
        # A scope takes several times the memory of a step, and the branches of an S-DAG have few distinct ones.
        self._scopes: dict[Scope, tuple[Scope, int]] = {}

    @property
    def step_count(self) -> int:
        return len(self._steps)

    def size(self, variables: Iterable[int]) -> int:
        """The number of entries in a table over these variables."""
        return math.prod(map(self._size_of, variables))

    def input(self, key: Hashable, axes: tuple[int, ...]) -> Step:
        """A table that the caller supplies under `key`."""
        source = Input(key, axes)
        return self._steps.get((source, ())) or self.special(INPUT, (), frozenset(axes), source)

    def constant(self, value: float) -> Step:
        return self.input(Constant((value,)), ())

    def vector(self, variable: int, entries: Iterable[float]) -> Step:
        """A constant table over one variable."""
        return self.input(Constant(tuple(entries)), (variable,))

    def indicator(self, variable: int, state: int) -> Step:
        return self.vector(variable, [float(other == state) for other in range(self.sizes[variable])])

    def special(self, op: Op, operands: tuple[Step, ...], scope: Scope, detail: Hashable) -> Step:
        """A step that its operands and `detail` describe in full."""
        scope, size = self._scopes.get(scope) or self._keep(scope)
        step = Step(len(self._steps), op, operands, scope, scope, size, size, detail)
        return self._steps.setdefault((detail, operands), step)

    def step(self, op: Op, operands: Sequence[Step], drop: Iterable[int] = ()) -> Step:
        """Combines the operands and eliminates those variables of `drop` that they have."""
        if len(operands) == 2:
            first, second = operands
            cluster = first.scope | second.scope
            ordered: tuple[Step, ...] = (
                (second, first) if second.number < first.number and op.combine in COMMUTATIVE else (first, second)
            )
        else:
            cluster = frozenset().union(*map(by_scope, operands))
            ordered = tuple(sorted(operands, key=by_number) if op.combine in COMMUTATIVE else operands)
        scope = cluster.difference(drop) if drop else cluster
        if len(operands) == 1 and len(scope) == len(cluster):
            return operands[0]
        scope, size = self._scopes.get(scope) or self._keep(scope)
        key = (op, ordered, scope)
        step = self._steps.get(key)
        if step is None:
            cluster, work = self._scopes.get(cluster) or self._keep(cluster)
            step = self._steps[key] = Step(len(self._steps), op, ordered, scope, cluster, size, work)
        return step

    def pair(self, name: str, first: Step, second: Step) -> Step:
        """One operation on two tables, entry by entry."""
        return self.step(Op(name, "add"), (first, second))

    def copy(self, step: Step, operands: Sequence[Step]) -> Step:
        """The same step, on other operands. Those may be slices, which have fewer variables."""
        if step.detail is None:
            return self.step(step.op, operands, step.eliminated)
        return self.special(step.op, tuple(operands), step.scope, step.detail)

    def argmax(self, table: Step, variables: Iterable[int]) -> Step:
        """1 at the first states of these variables at which the table is largest, and 0 elsewhere."""
        variables, ranks, stride = sorted(variables), [], 1
        for variable in reversed(variables):
            ranks.append(self.vector(variable, range(stride * self.sizes[variable], 0, -stride)))
            stride *= self.sizes[variable]
        rank, wins = self.step(MAX_SUM, ranks), self.pair("equal", table, self.step(MAX_SUM, [table], variables))
        return self.pair("equal", rank, self.step(MAX_PRODUCT, [wins, rank], variables))

    def plan(self, *outputs: Step) -> Plan:
        """The steps that the outputs need, in the order in which they were built."""
        return Plan(tuple(sorted(reachable(outputs, attrgetter("operands")), key=by_number)), outputs, self.sizes)

    def _keep(self, scope: Scope) -> tuple[Scope, int]:
        kept = self._scopes[scope] = scope, math.prod(map(self._size_of, scope))
        return kept


class Semiring(Builder):
    """Adds to another builder's steps, with `op` in place of each sum of products."""

    def __init__(self, build: Builder, op: Op) -> None:
        vars(self).update(vars(build))
        self._op = op

    def step(self, op: Op, operands: Sequence[Step], drop: Iterable[int] = ()) -> Step:
        return super().step(self._op if op == SUM_PRODUCT else op, operands, drop)
