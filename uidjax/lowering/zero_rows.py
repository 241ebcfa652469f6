"""Rows of zeros in probability tables, which are allowed only where no strategy can reach them."""

import bisect
import dataclasses
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from uidjax.errors import ModelError, TooLargeError
from uidjax.jobs import Job
from uidjax.lowering.model import Model
from uidjax.model import Diagram, Node
from uidjax.model.network import Tables, network_of
from uidjax.model.partial_order import PartialOrder
from uidjax.model.tables import describe_row
from uidjax.options import Options
from uidjax.plan.contraction import Contractor, Effort
from uidjax.plan.elimination import Elimination
from uidjax.plan.steps import MAX_PRODUCT, MAX_SUM, SUM_PRODUCT, Builder, Plan, Step


def without_zero_rows(model: Model, options: Options) -> Model:
    filled = fill_zero_rows(model.source, {}, options)
    return dataclasses.replace(model, diagram=model.source.with_tables(filled), inputs=Tables(filled.items()))


def fill_zero_rows(diagram: Diagram, variants: Mapping[str, np.ndarray], options: Options) -> dict[str, np.ndarray]:
    """The flat tables that have rows of zeros, with those made even, once it is shown that none can be reached.

    `variants` has other flat tables for some nodes, with one row for each variant.
    """
    flat = {node.name: variants.get(node.name, node.table.ravel()) for node in diagram.sorted_nodes if node.is_random}
    suspects = [diagram[name] for name in flat if name in variants or name in diagram.with_zero_rows]
    nodes = [node for node in suspects if _empty_rows(node, flat[node.name]).any()]
    if not nodes:
        return {}
    reach = Reach(diagram, [node.name for node in nodes])
    if varied := [table > 0 for table in flat.values() if table.ndim == 2]:
        for variant in np.unique(np.packbits(np.hstack(varied), axis=1), axis=0, return_index=True)[1]:
            own = {name: table[variant] if table.ndim == 2 else table for name, table in flat.items()}
            reach.check(own, options, " with the varied numbers")
    else:
        reach.check(flat, options)
    return {node.name: flat[node.name] + _empty_entries(node, flat[node.name]) / len(node.states) for node in nodes}


class Reach:
    """A plan whose output is above zero if some strategy reaches a row of zeros in one of the named nodes' tables."""

    def __init__(self, diagram: Diagram, names: Collection[str]) -> None:
        self._diagram = diagram
        self._nodes = [node for node in diagram.sorted_nodes if node.name in names]
        count = len(diagram.nodes)
        # Decisions are made at random, and the only rewards are alarms, one for each of these tables.
        network = network_of(diagram, PartialOrder.empty(count + len(names)))
        alarms = [
            tuple(v for v in network.axes[network.variables[n.name]] if network.names[v] != n.name) for n in self._nodes
        ]
        random = tuple([variable for variable, size in enumerate(network.sizes) if size > 1])
        self._network = dataclasses.replace(network, random=random).with_rewards(alarms)
        self._constraints = network.constraints
        plan = self._within_constraints() if network.constraints else Elimination(self._network).plan()
        self.plan: Plan = plan.rewrite(_as_max_product)

    def inputs(self, flat: Mapping[str, Any]) -> Tables:
        """What the plan reads, from each random node's flat table. Any array namespace will do."""
        inputs: Tables = {node: self._diagram.sorted_nodes[node].table for node in self._constraints}
        for variable in self._network.random:
            node = self._diagram.sorted_nodes[variable]
            inputs[variable] = flat[node.name] > 0 if node.is_random else np.ones(len(node.states))
        for alarm, node in zip(self._network.rewards, self._nodes):
            inputs[alarm] = _empty_rows(node, flat[node.name])
            if (variable := self._network.variables[node.name]) in inputs:
                inputs[variable] |= _empty_entries(node, flat[node.name])
        return inputs

    def check(self, flat: Mapping[str, np.ndarray], options: Options, circumstance: str = "") -> None:
        inputs, alarms = self.inputs(flat), self._network.rewards
        job = Job(self.plan, inputs, options.replace(progress=None))
        starts = np.cumsum([0, *(len(inputs[alarm]) for alarm in alarms)])

        def is_reached(last: int) -> bool:
            """Whether a row of zeros is reached, among the rows of all these tables up to the given one."""
            early = {a: inputs[a] & (start + np.arange(len(inputs[a])) <= last) for a, start in zip(alarms, starts)}
            return bool(job.run(inputs | early)[0] > 0)

        def describe(position: int) -> str:
            index = bisect.bisect_right(starts, position) - 1
            parents = [self._diagram[parent] for parent in self._nodes[index].parents]
            where = describe_row(int(position - starts[index]), parents)
            return f"Node {self._nodes[index].name!r} has only zeros in {where}"

        try:
            if not is_reached(starts[-1]):
                return
        except TooLargeError as error:
            first = describe(int(inputs[alarms[0]].argmax()))
            raise TooLargeError(
                f"{first}, and the check that it cannot occur does not fit. Fill the row in."
            ) from error
        first = describe(bisect.bisect_left(range(starts[-1]), True, key=is_reached))
        raise ModelError(f"{first}, and that case can occur{circumstance}. Give the row probabilities that sum to 1.")

    def _within_constraints(self) -> Plan:
        """A row that only a forbidden combination leads to is reached by no strategy."""
        network, contractor = self._network, Contractor(Builder(self._network.sizes), Effort())

        def alarm_step(alarm: int) -> Step:
            own = [alarm, *self._constraints]
            variables = network.random_ancestors([variable for node in own for variable in network.axes[node]])
            factors = [contractor.build.input(node, network.axes[node]) for node in (*own, *variables)]
            return contractor.contract(factors, variables)

        return contractor.build.plan(contractor.fold(MAX_SUM, list(map(alarm_step, network.rewards))))


def _empty_rows(node: Node, flat: Any) -> Any:
    return ~flat.reshape(*flat.shape[:-1], -1, len(node.states)).any(axis=-1)


def _empty_entries(node: Node, flat: Any) -> Any:
    return _empty_rows(node, flat).repeat(len(node.states), axis=-1)


def _as_max_product(build: Builder, step: Step, operands: list[Step]) -> Step | None:
    # On tables of zeros and ones this is "or" of "and", which cannot underflow however long the diagram is.
    return build.step(MAX_PRODUCT, operands, step.eliminated) if step.op == SUM_PRODUCT else None
