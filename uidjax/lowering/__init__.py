"""From the diagram that a user wrote to the model that the solvers see, one pass to a file."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

from uidjax.errors import ModelError
from uidjax.lowering.model import Model
from uidjax.model import Diagram
from uidjax.model.revelation import with_views
from uidjax.model.weighing import plain_numbers
from uidjax.options import Options

__all__ = ["Evidence", "Model", "lower"]

Evidence = Mapping[str, Any] | None
"""For each node a state, or a likelihood for each of its states."""


def lower(
    diagram: Diagram,
    options: Options,
    evidence: Evidence = None,
    policy: Mapping[str, Any] | None = None,
    *,
    any_numbers: bool = False,
) -> Model:
    """A model without revelation, infinities or rows of zeros, with the evidence absorbed and the policy imposed.

    With `any_numbers`, it also serves other tables and policies than these, and gradients with respect to them.
    """
    if not isinstance(diagram, Diagram):
        raise ModelError(f"Expected a Diagram, but got {diagram!r}. To read a file, use uidjax.load(path).")
    if diagram.traced:
        raise ModelError(
            f"The table of {diagram.traced[0]!r} is traced by JAX, and this needs its numbers. "
            "Inside jit, grad or vmap, use uidjax.compile(diagram)()."
        )
    # Most solves need none of the passes, and would feel the time of importing them.
    source, origins = with_views(plain_numbers(diagram))
    if source.with_infinities:
        from uidjax.lowering.infinities import without_infinities

        source, constraints = without_infinities(source)
        origins |= constraints
    # Last, so that a lowered diagram and its original number their nodes alike under the same likelihoods.
    if evidence and not all(isinstance(finding, str | Real) for finding in evidence.values()):
        from uidjax.lowering.likelihoods import as_findings

        source, evidence = as_findings(source, evidence)
    model = Model(diagram, source, source, origins=origins)
    if diagram.with_zero_rows:
        from uidjax.lowering.zero_rows import without_zero_rows

        model = without_zero_rows(model, options)
    if evidence:
        from uidjax.lowering.evidence import absorb_evidence

        model = absorb_evidence(model, evidence, options, any_numbers)
    if policy:
        from uidjax.lowering.policies import impose_policy

        model = impose_policy(model, policy, any_numbers)
    return model
