"""What happens under a strategy: its value, where the utility comes from, and the posteriors of the nodes.

Under a fixed strategy the value is linear in each utility table, and its gradient there is the probability of each
of the table's cases. So one backward pass gives every share and every posterior.
"""

from collections.abc import Collection, Sequence

import numpy as np

from uidjax.analysis.common import Evidence, Memory, Seconds, listed, meu_of, shortfall
from uidjax.analysis.results import Evaluation, Posteriors, Shares
from uidjax.compiling.following import AnyStrategy, Following, Route
from uidjax.compiling.imposing import Policy, impose
from uidjax.engine.runner import HOUR, Runner
from uidjax.errors import ModelError
from uidjax.jobs import Gradient
from uidjax.model import Diagram, utility
from uidjax.model.evidence import Conditioned, unused_name
from uidjax.model.network import Tables, network_of, tables_of
from uidjax.model.shortcuts import with_shortcuts
from uidjax.solving import prepared, solve_with


class Play:
    """A diagram with its evidence and imposed policies taken in, and the strategy to follow: by default the best."""

    def __init__(
        self,
        runner: Runner,
        diagram: Diagram,
        evidence: Evidence,
        policy: Policy | None,
        strategy: "AnyStrategy | None",
    ) -> None:
        self.runner = runner
        self.conditioned = Conditioned(prepared(diagram, None, runner), evidence)
        imposed = impose(self.conditioned.diagram, policy, strategy)
        self.diagram = imposed.diagram
        self.costs = {**self.conditioned.costs, **imposed.costs}
        """For each decision that is made or imposed, the utility that holds its cost."""
        self.strategy = solve_with(runner, self.diagram).strategy if strategy is None else strategy

    def gradient(self, diagram: Diagram, utilities: Collection[str]) -> tuple[float, dict[str, np.ndarray]]:
        """The strategy's value in a diagram that may have more utilities, and the probabilities of rewards' cases."""
        network, tables = with_shortcuts(network_of(diagram), tables_of(diagram))
        return value_and_gradient(self.runner, Route(diagram, network, self.strategy), tables, utilities)


def value_and_gradient(
    runner: Runner, route: Route, tables: Tables, names: Collection[str]
) -> tuple[float, dict[str, np.ndarray]]:
    """A route's value, and its flat gradient for each named table as the plan reads it, rows not renormalised."""
    network, tables = route.network, {**tables, **route.inputs()}
    _, plan, _ = runner.searched(lambda effort: (None, Following(route, effort).plan()), tables)
    value, slopes = Gradient(plan, tables, [network.variables[name] for name in names], runner).run()
    return value, {name: slopes[network.variables[name]] for name in names}


def evaluate(
    diagram: Diagram,
    *,
    policy: Policy | None = None,
    strategy: "AnyStrategy | None" = None,
    evidence: Evidence = None,
    memory: Memory = None,
    max_seconds: Seconds = HOUR,
) -> Evaluation:
    """The value of a whole `strategy`, or of a `policy` for some decisions with the others optimised around it.

    >>> from uidjax.examples import oil_wildcatter
    >>> round(evaluate(oil_wildcatter(), policy={"Test": "no"}).loss, 6)
    2.5
    """
    if not policy and strategy is None:
        raise ModelError("Give a policy to impose or a strategy to follow.")
    runner = Runner(memory=memory, max_seconds=max_seconds)
    diagram, others = prepared(diagram, evidence, runner), ""
    imposed = impose(diagram, policy, strategy)
    if strategy is None:
        solution = solve_with(runner, imposed.diagram)
        value, others = solution.meu, str(solution.strategy) if imposed.moments else ""
    else:
        value, _ = Play(runner, diagram, None, None, strategy).gradient(diagram, ())
    meu = meu_of(runner, diagram)
    return Evaluation(value, meu, shortfall(value, meu), others)


def shares(
    diagram: Diagram,
    *,
    policy: Policy | None = None,
    strategy: "AnyStrategy | None" = None,
    evidence: Evidence = None,
    memory: Memory = None,
    max_seconds: Seconds = HOUR,
) -> Shares:
    """Each utility node's and each cost's part of the expected utility, under the best strategy or a given one."""
    play = Play(Runner(memory=memory, max_seconds=max_seconds), diagram, evidence, policy, strategy)
    rewards = [node for node in diagram if node.kind == "utility" or (node.kind == "decision" and node.table.any())]
    holders = {node.name: play.diagram[play.costs.get(node.name, node.name)] for node in rewards}
    total, chances = play.gradient(play.diagram, [node.name for node in holders.values()])
    parts = {}
    for name, node in holders.items():
        mean = float(chances[node.name] @ node.table.ravel())
        parts[name] = (-mean if node.kind == "decision" else mean) + 0.0
    return Shares(total, parts)


def posteriors(
    diagram: Diagram,
    *,
    nodes: Sequence[str] | None = None,
    policy: Policy | None = None,
    strategy: "AnyStrategy | None" = None,
    evidence: Evidence = None,
    memory: Memory = None,
    max_seconds: Seconds = HOUR,
) -> Posteriors:
    """The distribution of these nodes, or of all, given the evidence and under the best strategy or a given one.

    >>> from uidjax.examples import oil_wildcatter
    >>> round(posteriors(oil_wildcatter()).probabilities["Drill"]["yes"], 6)
    0.59
    """
    play = Play(Runner(memory=memory, max_seconds=max_seconds), diagram, evidence, policy, strategy)
    chosen = [diagram[name] for name in dict.fromkeys(listed(nodes))] or [node for node in diagram if node.states]
    if utilities := [node.name for node in chosen if not node.states]:
        raise ModelError(f"{utilities[0]!r} is a utility, which has no states. For its expectation, use `shares`.")
    probes = [
        utility(unused_name(f"{number}: probe", play.diagram), np.zeros(len(node.states)), parents=[node.name])
        for number, node in enumerate(chosen)
    ]
    _, chances = play.gradient(play.diagram.with_nodes(*probes), [probe.name for probe in probes])
    return Posteriors(
        {node.name: dict(zip(node.states, chances[probe.name].tolist())) for node, probe in zip(chosen, probes)}
    )
