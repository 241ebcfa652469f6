"""The entry points: an interval around the MEU that narrows for as long as it is allowed to."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from numbers import Real
from typing import Literal

from uidjax.bounds.problem import Problem
from uidjax.bounds.result import Bounds
from uidjax.bounds.schedule.deadline import Clock, Deadline
from uidjax.bounds.schedule.rounds import Rounds
from uidjax.errors import ModelError
from uidjax.lowering import Evidence, lower
from uidjax.model import Diagram
from uidjax.options import CONFIDENCE, DEFAULT_IBOUND, Engine, Memory, Options, check_choice
from uidjax.strategy import Strategy

BoundMethod = Literal["auto", "mcdag"]

DEFAULT_SECONDS = 30.0
"""About as long as someone waits at a prompt."""
RESUME_SECONDS = 3.0
"""For a new strategy after a departure from the order. It is the least in which a round can simulate."""
UPDATE_SECONDS = 0.05
"""Changes in the sampled interval are reported no more often than a screen could show them."""


def bound(
    diagram: Diagram,
    method: BoundMethod = "auto",
    *,
    ibound: int | None = None,
    time: float | None = None,
    memory: Memory = None,
    evidence: Evidence = None,
    seed: int = 0,
    confidence: float = CONFIDENCE,
    matching: bool = True,
    engine: Engine = "auto",
    progress: Callable[[Bounds], None] | None = None,
) -> Bounds:
    """A good strategy, what it earns at least, and what no strategy can exceed.

    Args:
        method: "auto" solves exactly if that fits the limits, and otherwise relaxes and samples. "mcdag" takes its
            upper bound from weighted mini-buckets, and samples nothing.
        ibound: No step has more than this many variables and one more, unless it is one of the model's own tables.
            By default only time and memory limit "auto", and "mcdag" takes 10.
        time: Seconds to spend at most. By default "auto" takes 30, and "mcdag" makes one pass without tuning.
        memory: The limit on the tables alive at once, such as "2GB". The default is a safe share of what is free.
        evidence: States that every decision knows from the start, and options of decisions that are made already.
        seed: Fixes all random numbers. How many of them are used still depends on the machine's speed.
        confidence: The probability with which the sampled interval holds.
        matching: For "mcdag", whether to match moments.
        engine: Where tables are computed, as for `solve`. Tuning and sampling always run on JAX.
        progress: Called with the bounds so far whenever they improve.

    >>> from uidjax.examples import used_car
    >>> result = bound(used_car())
    >>> round(result.lower, 2), round(result.upper, 2), result.method
    (214.76, 214.76, 'exact')
    """
    for bounds in narrowing(
        diagram,
        method,
        ibound=ibound,
        time=time,
        memory=memory,
        evidence=evidence,
        seed=seed,
        confidence=confidence,
        matching=matching,
        engine=engine,
    ):
        if progress:
            progress(bounds)
    return bounds


def narrowing(
    diagram: Diagram,
    method: BoundMethod = "auto",
    *,
    ibound: int | None = None,
    time: float | None = None,
    memory: Memory = None,
    evidence: Evidence = None,
    seed: int = 0,
    confidence: float = CONFIDENCE,
    matching: bool = True,
    engine: Engine = "auto",
) -> Iterator[Bounds]:
    """The bounds as they improve, with the options of `bound`. Leaving the loop ends the work."""
    check_choice("method", method, BoundMethod)
    _check_time(time)
    if not matching and method != "mcdag":
        raise ModelError("Only mini-buckets can do without moment matching. Choose the method mcdag as well.")
    ibound = DEFAULT_IBOUND if method == "mcdag" and ibound is None else ibound
    options = Options(ibound=ibound, memory=memory, seed=seed, confidence=confidence, matching=matching, engine=engine)
    clock = Clock()
    rounds = Rounds(Problem(lower(diagram, options, evidence)), options, clock, partial(_best_from, options))
    incumbent = rounds.incumbent
    yield (last := incumbent.bounds(clock.seconds))
    work = (
        rounds.mini_buckets(time) if method == "mcdag" else rounds.automatic(DEFAULT_SECONDS if time is None else time)
    )
    for _ in () if incumbent.is_closed else work:
        if incumbent.is_closed:
            break
        has_moved = incumbent.certain != (last.lower, last.upper)
        was_likely = (last.sampled or (last.lower, last.upper))[:2]
        if has_moved or (incumbent.likely != was_likely and clock.seconds > last.seconds + UPDATE_SECONDS):
            yield (last := incumbent.bounds(clock.seconds))
    yield incumbent.bounds(clock.seconds)


def mcdag_bound(
    diagram: Diagram,
    *,
    ibound: int = DEFAULT_IBOUND,
    matching: bool = True,
    time: float | None = None,
    memory: Memory = None,
    evidence: Evidence = None,
    engine: Engine = "auto",
) -> float:
    """The mini-bucket upper bound as it is, even where the trivial one is lower, with the options of `bound`.

    It is infinity if nothing ends within the `time`.

    >>> from uidjax.examples import used_car
    >>> round(mcdag_bound(used_car()), 2)
    214.76
    """
    from uidjax.bounds.schedule.minibuckets import mini_bucket_bounds

    _check_time(time)
    options, clock = Options(ibound=ibound, memory=memory, matching=matching, engine=engine), Clock()
    if time:
        clock.load_jax()
    deadline = Deadline(clock, math.inf if time is None else time)
    return min(mini_bucket_bounds(lower(diagram, options, evidence), options, deadline), default=math.inf)


def _best_from(options: Options, diagram: Diagram, history: Evidence) -> Strategy:
    same = {name: getattr(options, name) for name in ("ibound", "memory", "seed", "engine")}
    return bound(diagram, time=RESUME_SECONDS, evidence=history, **same).strategy


def _check_time(time: object) -> None:
    if time is not None and not (isinstance(time, Real) and 0 <= float(time) < math.inf):
        raise ModelError(f"The time must be a finite number of seconds, at least 0, not {time!r}.")
