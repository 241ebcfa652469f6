"""Evidence absorption: the findings go into the tables, so that no solver has to know about them."""

import dataclasses
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np

from uidjax.engine.operations import is_possible
from uidjax.errors import ModelError, TooLargeError, listing
from uidjax.graph import reachable
from uidjax.jobs import SMALL_ENTRIES, Job
from uidjax.lowering.model import Model, Recipes
from uidjax.model import Diagram, utility
from uidjax.model.network import Tables
from uidjax.model.revelation import unused_name
from uidjax.options import Options
from uidjax.plan.buckets import Buckets
from uidjax.plan.contraction import Contractor, Effort
from uidjax.plan.steps import LOG_SUM, MAX_SUM, SUM_PRODUCT, Scope, Step, cluster_of
from uidjax.units import format_bytes

TOP_FLOORS = {"float64": 1e-100, "float32": 1e-12}
"""Small enough to vanish in any sum, and large enough to leave room below."""
FLOOR = ("floor",)
"""The key of the input that stands in for zeros above the evidence."""
CROWDED = 16
"""A bucket with more tables than this goes last. Sizing it after each of its neighbours would take quadratic time."""
POSTERIOR_COPIES = 4
"""As computed, in the order of a node's axes, as checked, and one while it is made."""


def absorb_evidence(model: Model, evidence: Mapping[str, str], options: Options, any_numbers: bool) -> Model:
    """The model whose MEU is this one's given the evidence, which every remaining decision knows.

    A decision in the evidence has been made, and its cost still counts. Each finding becomes an observable that is
    certain, and the variables above the findings get their joint posterior as new tables.
    """
    diagram, findings = model.diagram, _Findings(model.diagram, evidence, options)
    recipes, build, names = findings.recipes, findings.recipes.build, list(findings.recipes.variables)
    steps = {
        node.name: findings.slice(node.name) for node in diagram if not findings.states.keys().isdisjoint(node.axes)
    }
    costs = {unused_name(f"cost of {n}", diagram): n for n in findings.states if diagram[n].kind == "decision"}
    steps.update({helper: recipes.negated(findings.slice(name)) for helper, name in costs.items()})
    steps.update(dict.fromkeys(findings.above, build.constant(1.0)))
    steps.update({name: findings.indicator(name) for name in findings.states})
    posterior, recipes.log_evidence = findings.posterior(build.constant(0.0))
    parents = {
        name: tuple([names[v] for v in sorted(step.scope) if names[v] != name]) for name, step in posterior.items()
    }
    recipes.steps = steps | posterior

    nodes = {node.name: node for node in diagram} | {helper: utility(helper, 0.0) for helper in costs}
    seen = {*findings.states, *(parent for name in costs.values() for parent in diagram[name].parents)}
    log_evidence, *tables = findings.run(recipes.log_evidence, *recipes.steps.values())
    for node in diagram:
        is_root = node.name in findings.states or node.name in findings.above
        own = () if is_root else tuple([parent for parent in node.parents if parent not in findings.states])
        kind = "observable" if node.name in seen else node.kind
        if (own := parents.get(node.name, own)) != node.parents or kind != node.kind:
            nodes[node.name] = dataclasses.replace(node, kind=kind, parents=own)
    for name, table in zip(recipes.steps, tables):
        axes = recipes.axes(nodes[name])
        nodes[name] = dataclasses.replace(nodes[name], table=table.transpose(np.argsort(np.argsort(axes))).ravel())
    if any_numbers:
        recipes.unfloored = posterior
        recipes.steps |= findings.open_zeros()
        findings.inputs[FLOOR] = floor_for([node.table for node in diagram if node.is_reward], options.dtype)
    lowered, inputs = diagram.with_only(nodes.values()), model.inputs | findings.inputs
    origins = {**model.origins, **costs}
    return Model(model.written, model.source, lowered, dict(evidence), float(log_evidence), origins, inputs, recipes)


def check_possible(diagram: Diagram, evidence: Mapping[str, str], options: Options) -> None:
    """Refuses evidence that has the probability zero."""
    findings = _Findings(diagram, evidence, options)
    findings.run(findings.posterior(findings.recipes.build.constant(0.0))[1])


def floor_for(rewards: Sequence[Any], dtype: str, xp: Any = np) -> Any:
    """A floor so low that even the largest amount vanishes beside the smallest, or 0 if `dtype` has none."""
    sizes, limits = abs(xp.concatenate([np.zeros(1), *[reward.ravel() for reward in rewards]])), np.finfo(dtype)
    least = xp.where(sizes > 0, sizes, limits.max).min()
    floor = TOP_FLOORS[dtype] * (least / xp.maximum(sizes.max(), least))
    return xp.where(floor > limits.tiny / limits.eps, floor, 0)


def states_of(diagram: Diagram, findings: Mapping[str, str]) -> dict[str, int]:
    """The position of each named state. Unknown names are refused."""
    for name in (name for name in findings if not diagram[name].states):
        raise ModelError(f"{name!r} is a {diagram[name].kind}, which has no states to be seen in.")
    return {name: diagram[name].index(str(state)) for name, state in findings.items()}


class _Findings:
    """The steps that one set of findings calls for. Their states are inputs, so a plan serves any others too."""

    def __init__(self, diagram: Diagram, evidence: Mapping[str, str], options: Options) -> None:
        self.diagram, self.recipes = diagram, Recipes(diagram)
        self.states = states = states_of(diagram, evidence)
        _check_nothing_pending(diagram, states)
        self.above = reachable(
            [name for name in states if diagram[name].is_random],
            lambda name: [parent for parent in diagram[name].parents if parent not in states],
        )
        """The random findings and their ancestors, whose tables give the evidence its probability."""
        self.inputs: Tables = {("finding", n): np.eye(1, len(diagram[n].states), s)[0] for n, s in states.items()}
        self._top_floor = TOP_FLOORS[options.dtype]
        # These few steps are not worth compiling for their own sake.
        engine = "numpy" if options.engine == "numpy" else "auto"
        self._options = options.replace(method="auto", dtype="float64", engine=engine, progress=None)
        self._contractor = Contractor(self.recipes.build, Effort())

    def indicator(self, name: str) -> Step:
        axes = (self.recipes.variables[name],) if len(self.diagram[name].states) > 1 else ()
        return self.recipes.build.input(("finding", name), axes)

    def slice(self, name: str) -> Step:
        """A node's table at the findings. Sums of zeros and one entry are exact."""
        table = self.recipes.source_table(name)
        for found in filter(self.states.__contains__, self.diagram[name].axes):
            indicator = self.indicator(found)
            table = self.recipes.build.step(SUM_PRODUCT, [table, indicator], indicator.scope)
        return table

    def posterior(self, floor: Step) -> tuple[dict[str, Step], Step]:
        """A new table for each variable above the findings, and the logarithm of the findings' probability.

        This is bucket elimination, in logarithms since hundreds of unlikely findings would underflow a product. Each
        bucket, normalised, is its variable's table given those eliminated after it. Zeros count as `floor`.
        """
        build, fold, names = self.recipes.build, self._contractor.fold, list(self.recipes.variables)
        alike: dict[Scope, list[Step]] = {}
        for name in sorted(self.above):
            factor = build.pair("log_floored", self.slice(name), floor)
            alike.setdefault(factor.scope, []).append(factor)
        buckets, tables = Buckets([fold(MAX_SUM, logs) for logs in alike.values()], set().union(*alike)), {}

        def size(variable: int) -> tuple[bool, int]:
            bucket = buckets.of(variable)
            return (True, len(bucket)) if len(bucket) > CROWDED else (False, build.size(cluster_of(bucket)))

        for variable in buckets.greedily(size):
            joint = fold(MAX_SUM, buckets.take(variable))
            self._check_size(joint, names[variable])
            message = build.step(LOG_SUM, [joint], [variable])
            buckets.add([message])
            # Dividing cancels the rounding of a large logarithm, and makes a row that the evidence rules out even.
            weights = build.pair("exp_difference", joint, message)
            tables[names[variable]] = build.pair("divide", weights, build.step(SUM_PRODUCT, [weights], [variable]))
        return tables, fold(MAX_SUM, buckets.tables or [build.constant(0.0)])

    def open_zeros(self) -> dict[str, Step]:
        """The posterior, through which a gradient also reaches the zeros of the user's tables.

        No gradient passes the logarithm of a zero, so zeros are raised to a floor, unless the highest one would
        change the evidence's probability.
        """
        build = self.recipes.build
        is_harmless = build.pair("equal", self.posterior(build.constant(self._top_floor))[1], self.recipes.log_evidence)
        return self.posterior(build.pair("multiply", build.input(FLOOR, ()), is_harmless))[0]

    def run(self, log_evidence: Step, *steps: Step) -> list[np.ndarray]:
        """The steps' numbers, once the first has shown that the evidence is possible."""
        tables = {**{node.name: node.table for node in self.diagram}, **self.inputs}
        results = Job(self.recipes.build.plan(log_evidence, *steps), tables, self._options).run()
        if is_possible(results[0]):
            return results
        job = Job(self.recipes.build.plan(log_evidence), tables, self._options)

        def is_impossible_without(names: Iterable[str]) -> bool:
            ignored = {("finding", name): np.ones(len(self.diagram[name].states)) for name in names}
            return not is_possible(job.run({**tables, **ignored})[0])

        # Halves, quarters and so on of the findings are let go, for as long as the others still clash.
        culprits, innocent = list(self.states), list[str]()
        for length in (2**power for power in reversed(range(len(culprits).bit_length()))):
            for group in _runs(culprits, length):
                if is_impossible_without(chain(innocent, group)):
                    innocent += group
            culprits = [name for name in culprits if name not in innocent]
        words = [f"{name} = {self.diagram[name].states[self.states[name]]}" for name in culprits]
        raise ModelError(f"The evidence {listing(words)} is impossible: its probability is zero.")

    def _check_size(self, joint: Step, name: str) -> None:
        if joint.size > SMALL_ENTRIES and POSTERIOR_COPIES * joint.size > self._options.entry_limit:
            raise TooLargeError(
                f"The evidence ties so many variables to {name!r} that their posterior would take "
                f"{format_bytes(8 * POSTERIOR_COPIES * joint.size)}, "
                f"and the limit is {format_bytes(self._options.memory_limit())}."
            )


def _runs(names: Sequence[str], length: int) -> list[Sequence[str]]:
    return [names[start : start + length] for start in range(0, len(names), length)]


def _check_nothing_pending(diagram: Diagram, states: Mapping[str, int]) -> None:
    pending: dict[str, str] = {}
    for node in diagram.sorted_nodes:
        cause = next((pending[parent] for parent in node.parents if parent in pending), None)
        if cause and node.name in states:
            raise ModelError(
                f"{node.name!r} cannot be known yet: it comes after the decision {cause!r}, which has not been made. "
                f"Give the option that {cause!r} took, or leave {node.name!r} out."
            )
        if cause or (node.kind == "decision" and node.name not in states):
            pending[node.name] = cause or node.name
