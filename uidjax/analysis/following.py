"""What happens under a strategy: its value, where the utility comes from, and the posteriors of the nodes."""

import math
from collections.abc import Sequence

from uidjax.analysis.common import Seconds, listed, meu_of
from uidjax.analysis.playing import Play, PolicyRules, solve_around
from uidjax.analysis.results import Evaluation, Posteriors, Shares
from uidjax.errors import ModelError, TooLargeError
from uidjax.expected import Expected
from uidjax.lowering import Evidence, lower
from uidjax.lowering.determinism import with_shortcuts
from uidjax.model import Diagram
from uidjax.options import HOUR, Engine, Memory, Options
from uidjax.planning import measure_magnitude, run_to_value
from uidjax.strategy.attaching import AnyStrategy


def evaluate(
    diagram: Diagram,
    *,
    policy: PolicyRules = None,
    strategy: AnyStrategy | None = None,
    evidence: Evidence = None,
    memory: Memory = None,
    max_seconds: Seconds = HOUR,
    engine: Engine = "auto",
) -> Evaluation:
    """The value of a whole `strategy`, or of a `policy` for some decisions with the others optimised around it.

    If the MEU itself is out of reach, the result has no `meu` and no `loss`.

    >>> from uidjax.examples import oil_wildcatter
    >>> round(evaluate(oil_wildcatter(), policy={"Test": "no"}).loss, 6)
    2.5
    """
    if not policy and strategy is None:
        raise ModelError("Give a policy to impose or a strategy to follow.")
    limits = Options(memory=memory, max_seconds=max_seconds, engine=engine)
    if strategy is None:
        solution = solve_around(model := lower(diagram, limits, evidence, policy), limits, policy)
        value, others = solution.expected, str(solution.strategy) if model.diagram.decisions else ""
    else:
        play = Play(diagram, limits, evidence, policy, strategy)
        network, tables = with_shortcuts(play.model.network, play.model.tables)
        job, rewards, others = play.evaluation(network, tables), [tables[reward] for reward in network.rewards], ""
        value = Expected(run_to_value(job, network)[0], rewards, lambda: measure_magnitude(job, network))
    try:
        meu = meu_of(diagram, limits, evidence)
    except TooLargeError:
        return Evaluation(float(value), None, None, others)
    return Evaluation(float(value), float(meu), value.shortfall(meu), others)


def shares(
    diagram: Diagram,
    *,
    policy: PolicyRules = None,
    strategy: AnyStrategy | None = None,
    evidence: Evidence = None,
    memory: Memory = None,
    max_seconds: Seconds = HOUR,
    engine: Engine = "auto",
) -> Shares:
    """Each utility node's and each cost's part of the expected utility, under the best strategy or a given one."""
    play = Play(diagram, Options(memory=memory, max_seconds=max_seconds, engine=engine), evidence, policy, strategy)
    model, network = play.model, play.model.network
    holders = {name: helper for helper, name in model.origins.items() if model.diagram[helper].kind == "utility"}
    names = [node.name for node in diagram if node.kind == "utility" or (node.kind == "decision" and node.table.any())]
    rewards = [network.variables[holders.get(name, name)] for name in names]
    chances = play.marginals([network.axes[reward] for reward in rewards])
    parts = [float(own @ model.tables[reward].ravel()) + 0.0 for reward, own in zip(rewards, chances)]
    return Shares(math.fsum(parts), dict(zip(names, parts)))


def posteriors(
    diagram: Diagram,
    *,
    nodes: Sequence[str] | None = None,
    policy: PolicyRules = None,
    strategy: AnyStrategy | None = None,
    evidence: Evidence = None,
    memory: Memory = None,
    max_seconds: Seconds = HOUR,
    engine: Engine = "auto",
) -> Posteriors:
    """The distribution of these nodes, or of all, given the evidence and under the best strategy or a given one.

    >>> from uidjax.examples import oil_wildcatter
    >>> round(posteriors(oil_wildcatter()).probabilities["Drill"]["yes"], 6)
    0.59
    """
    play = Play(diagram, Options(memory=memory, max_seconds=max_seconds, engine=engine), evidence, policy, strategy)
    chosen = [diagram[name] for name in dict.fromkeys(listed(nodes))] or [node for node in diagram if node.states]
    for node in (node for node in chosen if not node.states):
        advice = " For its expectation, use `shares`." * node.is_reward
        raise ModelError(f"{node.name!r} is a {node.kind}, which has no states.{advice}")
    variables = [play.model.network.variables[node.name] for node in chosen]
    chances = play.marginals([(variable,) * (len(node.states) > 1) for variable, node in zip(variables, chosen)])
    return Posteriors({node.name: dict(zip(node.states, own.tolist())) for node, own in zip(chosen, chances)})
