"""Strategies: what to do next, as answers, as text and as JSON."""

from uidjax.strategy.exact import ExactPolicies
from uidjax.strategy.policy import Policies, Policy
from uidjax.strategy.strategy import Move, Strategy

__all__ = ["ExactPolicies", "Move", "Policies", "Policy", "Strategy"]
