"""Diagrams: their nodes, their numbers and their meaning."""

from uidjax.model.criteria import Criterion
from uidjax.model.diagram import Diagram
from uidjax.model.node import Node, chance, constraint, decision, observable, utility
from uidjax.model.parameters import Parameter
from uidjax.model.registration import register_with_jax

__all__ = ["Criterion", "Diagram", "Node", "Parameter", "chance", "constraint", "decision", "observable", "utility"]

register_with_jax()
