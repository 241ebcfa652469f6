"""Rows of zeros in probability tables, which are allowed only where no strategy can reach them."""

import bisect

import numpy as np

from uidjax.engine.runner import Runner
from uidjax.errors import ModelError, TooLargeError
from uidjax.model import Diagram, Node, chance, utility
from uidjax.model.network import network_of, tables_of
from uidjax.model.tables import describe_row
from uidjax.plan.elimination import Elimination
from uidjax.plan.steps import INPUT, SUM_PRODUCT, Builder, Op, Plan, Step

# On tables of zeros and ones this is "or" of "and", which cannot underflow however long the diagram is.
MAX_PRODUCT = Op("multiply", "maximum")


def without_zero_rows(diagram: Diagram, runner: Runner | None = None) -> Diagram:
    """The diagram with each row of zeros made uniform, once one plan has shown that none can be reached."""
    if not diagram.with_zero_rows:
        return diagram
    nodes = [node for node in diagram.sorted_nodes if node.name in diagram.with_zero_rows]
    empty = {node.name: _rows(node).sum(axis=1) == 0 for node in nodes}
    filled = diagram.with_tables(
        {node.name: np.where(empty[node.name][:, None], 1 / len(node.states), _rows(node)).ravel() for node in nodes}
    )
    alarms = _with_alarms(filled, empty)
    network = network_of(alarms)
    plan = _as_max_product(Elimination(network).plan())
    supports = {key: table > 0 for key, table in tables_of(alarms).items()}
    starts = np.cumsum([0, *(len(rows) for rows in empty.values())])

    def is_reached(last: int) -> bool:
        """Whether a row of zeros is reached, among the rows of all these tables up to the given one."""
        for start, (name, rows) in zip(starts, empty.items()):
            supports[network.variables[_alarm(name)]] = rows & (start + np.arange(len(rows)) <= last)
        return bool((runner or Runner()).run(plan, supports)[0] > 0)

    def described(position: int) -> str:
        index = bisect.bisect_right(starts, position) - 1
        where = describe_row(int(position - starts[index]), [diagram[parent] for parent in nodes[index].parents])
        return f"Node {nodes[index].name!r} has only zeros in {where}"

    try:
        if not is_reached(starts[-1]):
            return filled
    except TooLargeError as error:
        first = described(int(empty[nodes[0].name].argmax()))
        raise TooLargeError(f"{first}, and the check that it cannot occur does not fit. Fill the row in.") from error
    first = described(bisect.bisect_left(range(starts[-1]), True, key=is_reached))
    raise ModelError(f"{first}, and that case can occur. Give the row probabilities that sum to 1.")


def _rows(node: Node) -> np.ndarray:
    return node.table.reshape(-1, len(node.states))


def _alarm(name: str) -> str:
    return f"!{name}"


def _with_alarms(diagram: Diagram, empty: dict[str, np.ndarray]) -> Diagram:
    """Decisions are made at random, and the only utility is for reaching an empty row."""
    nodes = []
    for node in diagram:
        parents = [f":{parent}" for parent in node.parents]
        if node.kind == "decision":
            nodes.append(chance(f":{node.name}", node.states, np.full(len(node.states), 1 / len(node.states))))
        elif node.is_random:
            nodes.append(chance(f":{node.name}", node.states, node.table, parents=parents))
        if node.name in empty:
            nodes.append(utility(_alarm(node.name), empty[node.name], parents=parents))
    return Diagram(nodes)


def _as_max_product(plan: Plan) -> Plan:
    build, made = Builder(plan.sizes), dict[Step, Step]()
    for step in plan.steps:
        if step.op is INPUT:
            made[step] = build.input(*step.detail)
        else:
            op = MAX_PRODUCT if step.op == SUM_PRODUCT else step.op
            made[step] = build.step(op, [made[operand] for operand in step.operands], step.cluster - step.scope)
    return build.plan(*(made[output] for output in plan.outputs))
