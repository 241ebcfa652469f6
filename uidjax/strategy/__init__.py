"""Strategies: what to do next, as answers, as text and as JSON, and what comes of following one."""

from uidjax.strategy.strategy import Move, Strategy

__all__ = ["Move", "Strategy"]
