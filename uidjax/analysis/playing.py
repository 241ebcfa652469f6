"""A model together with the strategy that is followed in it."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from uidjax.errors import InfeasibleError, ModelError, listing
from uidjax.jobs import Gradient, Job
from uidjax.lowering import Evidence, Model, lower
from uidjax.lowering.determinism import with_shortcuts
from uidjax.model import Diagram
from uidjax.model.network import Network, Tables
from uidjax.options import Options
from uidjax.planning import broken_constraints
from uidjax.solving import Solution, solve_model
from uidjax.strategy.attaching import AnyStrategy, attach_strategy
from uidjax.strategy.evaluation import plan_evaluation, plan_violation

PolicyRules = Mapping[str, Any] | None


def solve_around(model: Model, options: Options, policy: PolicyRules) -> Solution:
    """For a model in which the policy is imposed."""
    try:
        return solve_model(model, options)
    except InfeasibleError as error:
        raise InfeasibleError(f"The policy for {listing(policy)} is imposed. {error}") if policy else error from None


class Play:
    """Follows the given `strategy`, or else the best one around any imposed `policy`."""

    def __init__(
        self,
        diagram: Diagram,
        options: Options,
        evidence: Evidence,
        policy: PolicyRules = None,
        strategy: AnyStrategy | None = None,
        *,
        any_numbers: bool = False,
    ) -> None:
        if policy and strategy is not None:
            raise ModelError("A strategy settles every decision. Give either a strategy or a policy.")
        self.options = options
        self.model = lower(diagram, options, evidence, policy, any_numbers=any_numbers)
        if strategy is None:
            best = solve_around(self.model, options, policy).strategy
            self.sdag, self.policies = best.sdag, best.explicit_policies()
        else:
            self.sdag, self.policies = attach_strategy(strategy, self.model)
            self._check_constraints()

    def evaluation(self, network: Network, tables: Tables) -> Job:
        return plan_evaluation(network, tables, self.sdag, self.policies, self.options)

    def marginals(self, scopes: Sequence[tuple[int, ...]]) -> list[np.ndarray]:
        """The flat joint distribution of each set of variables.

        Under a fixed strategy the value is linear in each reward, and its gradient there is the probability of each
        of the reward's cases. So one backward pass gives them all.
        """
        network, tables = with_shortcuts(self.model.network, self.model.tables)
        network = network.with_rewards(scopes)
        probes: Tables = {probe: np.zeros(network.shape(network.axes[probe])) for probe in network.rewards}
        job = self.evaluation(network, tables | probes)
        return list(Gradient(job.plan, job.tables, probes, self.options).run()[1].values())

    def _check_constraints(self) -> None:
        if not (model := self.model).network.constraints:
            return
        job = plan_violation(model.network, model.tables, self.sdag, self.policies, self.options)
        if job.run()[0]:
            culprits = broken_constraints(model, lambda lifted: bool(job.run(job.tables | lifted)[0]))
            raise InfeasibleError(f"The strategy may break {culprits}, and so has no value here.")
