"""The entry points: an interval around the MEU that narrows for as long as it is allowed to."""

import math
from collections.abc import Callable, Iterator, Mapping
from numbers import Integral, Real
from typing import Any, Literal, get_args

from uidjax.bounds.limits import Clock, Limits
from uidjax.bounds.problem import Problem
from uidjax.bounds.result import Bounds
from uidjax.bounds.search import Search
from uidjax.engine.runner import Runner
from uidjax.errors import ModelError, listing
from uidjax.model import Diagram
from uidjax.solving import prepared
from uidjax.strategy import Strategy
from uidjax.units import parse_bytes

Method = Literal["auto", "mcdag"]

DEFAULT_SECONDS = 30.0
DEFAULT_IBOUND = 10
DEFAULT_CONFIDENCE = 0.999
RESUME_SECONDS = 3.0
UPDATE_SECONDS = 0.05


def bound(
    diagram: Diagram,
    method: Method = "auto",
    *,
    ibound: int | None = None,
    time: float | None = None,
    memory: str | float | None = None,
    evidence: Mapping[str, str] | None = None,
    seed: int = 0,
    confidence: float = DEFAULT_CONFIDENCE,
    matching: bool = True,
    progress: Callable[[Bounds], None] | None = None,
) -> Bounds:
    """A good strategy, what it earns at least, and what no strategy can exceed.

    Args:
        method: "auto" solves exactly if that fits the limits, and otherwise relaxes and samples. "mcdag" takes its
            upper bound from weighted mini-buckets, and samples nothing.
        ibound: No step spans more than this many variables and one more, unless it is one of the model's own tables.
            By default only time and memory limit "auto", and "mcdag" takes 10.
        time: Seconds to spend at most. By default "auto" takes 30, and "mcdag" makes one pass without tuning.
        memory: The limit on the tables alive at once, such as "2GB". The default is a safe share of what is free.
        evidence: States that every decision knows from the start, and options of decisions that are made already.
        seed: Fixes all random numbers. How many of them are used still depends on the machine's speed.
        confidence: The probability with which the sampled interval holds.
        matching: For "mcdag", whether to match moments.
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
    ):
        if progress:
            progress(bounds)
    return bounds


def narrowing(
    diagram: Diagram,
    method: Method = "auto",
    *,
    ibound: int | None = None,
    time: float | None = None,
    memory: str | float | None = None,
    evidence: Mapping[str, str] | None = None,
    seed: int = 0,
    confidence: float = DEFAULT_CONFIDENCE,
    matching: bool = True,
) -> Iterator[Bounds]:
    """The bounds as they improve, with the options of `bound`. Leaving the loop ends the work."""
    _check(method, ibound, time, seed, confidence, matching)
    clock = Clock()
    if method == "mcdag" and ibound is None:
        ibound = DEFAULT_IBOUND
    limits = Limits(ibound, None if memory is None else parse_bytes(memory))
    problem = Problem(prepared(diagram, evidence, Runner(memory=limits.memory)))

    def resume(history: Mapping[str, str]) -> Strategy:
        options: dict[str, Any] = {"ibound": ibound, "memory": memory, "seed": seed}
        return bound(problem.diagram, time=RESUME_SECONDS, evidence=history, **options).strategy

    search = Search(
        problem, limits, clock, evidence=dict(evidence or {}), confidence=confidence, seed=seed, resume=resume
    )
    standing = search.standing
    last = standing.bounds()
    yield last
    if method == "mcdag":
        work = search.mini_buckets(time, matching)
    else:
        work = search.automatic(DEFAULT_SECONDS if time is None else time)
    for _ in () if standing.is_closed else work:
        if standing.is_closed:
            break
        has_moved = (standing.lower, standing.upper) != (last.lower, last.upper)
        was_likely = (last.sampled or (last.lower, last.upper))[:2]
        if has_moved or (standing.likely != was_likely and clock.seconds > last.seconds + UPDATE_SECONDS):
            yield (last := standing.bounds())
    yield standing.bounds()


def _check(method: Any, ibound: Any, time: Any, seed: Any, confidence: Any, matching: bool) -> None:
    if method not in get_args(Method):
        raise ModelError(f"method must be one of {listing(get_args(Method))}, not {method!r}.")
    if ibound is not None and not (isinstance(ibound, Integral) and int(ibound) >= 1):
        raise ModelError(f"The i-bound must be a whole number of at least 1, not {ibound!r}.")
    if time is not None and not (isinstance(time, Real) and 0 <= float(time) < math.inf):
        raise ModelError(f"The time must be a finite number of seconds, at least 0, not {time!r}.")
    if not (isinstance(seed, Integral) and int(seed) >= 0):
        raise ModelError(f"The seed must be a whole number of at least 0, not {seed!r}.")
    if not (isinstance(confidence, Real) and 0 < float(confidence) < 1):
        raise ModelError(f"The confidence must lie between 0 and 1, such as 0.999, but is {confidence!r}.")
    if not matching and method != "mcdag":
        raise ModelError("Only mini-buckets can do without moment matching. Choose the method mcdag as well.")
