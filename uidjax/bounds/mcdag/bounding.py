"""From a diagram to ever tighter mini-bucket bounds, within limits on width, memory and time."""

import dataclasses
import functools
import itertools
import math
import operator
from collections.abc import Iterator

from uidjax.bounds.mcdag.problem import GiveUpError, Problem
from uidjax.engine.runner import Runner
from uidjax.errors import TooLargeError
from uidjax.model import Diagram
from uidjax.model.network import Network, network_of, tables_of

MOST_STEPS = 150_000
"""Where the diagram's own plan needs more, the relaxation's takes its place."""
GRACE_SECONDS = 0.5


def upper_bounds(
    diagram: Diagram, *, ibound: int, runner: Runner, deadline: float | None, matching: bool = True
) -> Iterator[float]:
    """Ever tighter upper bounds on the MEU of a prepared diagram. They may exceed the trivial bound, or be infinite.

    The first is the untuned one. With a `deadline`, a `time.monotonic()` value, the diagram's relaxation is bounded
    too, and the better of the two is tuned first. If nothing at all can end by then, the only bound is infinity.

    >>> from uidjax.examples import used_car
    >>> [round(bound, 2) for bound in upper_bounds(used_car(), ibound=10, runner=Runner(), deadline=None)]
    [214.76]
    """
    network = network_of(diagram)
    relaxation = relaxation_of(network)
    problem_of = functools.partial(Problem, tables=tables_of(diagram), ibound=ibound, runner=runner, matching=matching)
    late = math.inf if deadline is None else deadline + GRACE_SECONDS

    def bounded(network: Network, most_steps: float, excused: type[Exception] = GiveUpError) -> list[Problem]:
        try:
            return [problem_of(network, deadline=late, most_steps=most_steps)]
        except (GiveUpError, excused):
            return []

    # Seeing more can leave more orders open than an S-DAG may have.
    bounded_relaxation = functools.partial(bounded, relaxation, math.inf, TooLargeError)
    if relaxation is network:
        own, relaxed = bounded(network, math.inf), []
    elif deadline is None:
        own = bounded(network, MOST_STEPS)
        relaxed = [] if own else bounded_relaxation()
    else:
        # The relaxation is the cheaper, and may be the only one to end.
        relaxed = bounded_relaxation()
        own = bounded(network, MOST_STEPS)
    if not own + relaxed:
        yield math.inf
        return
    yield (best := (own + relaxed)[0].value)
    if deadline is None or (own and own[0].is_exact):
        return
    for problem in sorted(own + relaxed, key=operator.attrgetter("value")):
        for value in itertools.chain([problem.value], problem.tuned(deadline)):
            if value < best:
                yield (best := value)


def relaxation_of(network: Network) -> Network:
    """The network in which each variable is seen no later than its descendants, so that no sum involves evidence.

    Seeing more never lowers the MEU. A network that is like this already is returned as it is.
    """
    waits = dict(network.precedence.waits)
    for variable, moments in enumerate(network.soonest_evidence):
        if moments:
            waits[variable] = functools.reduce(operator.and_, moments)
    if waits == network.precedence.waits:
        return network
    return dataclasses.replace(network, precedence=dataclasses.replace(network.precedence, waits=waits))
