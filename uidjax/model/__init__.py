"""Diagrams: their nodes, their numbers and their meaning."""

from uidjax.model.diagram import Diagram
from uidjax.model.node import Node, chance, constraint, decision, observable, utility
from uidjax.model.registration import register_with_jax

__all__ = ["Diagram", "Node", "chance", "constraint", "decision", "observable", "utility"]

register_with_jax()
