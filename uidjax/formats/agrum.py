"""To and from pyAgrum's `InfluenceDiagram`, in memory."""

from typing import Any

from uidjax.errors import ModelError
from uidjax.formats.axes import aligned
from uidjax.formats.classical import classical_nodes
from uidjax.formats.draft import DiagramDraft
from uidjax.model import Diagram


def from_pyagrum(source: Any) -> Diagram:
    if not isinstance(source, _pyagrum().InfluenceDiagram):
        raise ModelError(f"Expected a pyagrum.InfluenceDiagram, but was given a {type(source).__name__}.")
    names = {node: source.variable(node).name() for node in sorted(source.nodes())}
    draft = DiagramDraft()
    for node, name in names.items():
        labels = source.variable(node).labels()
        if source.isDecisionNode(node):
            draft.declare(name, "decision", labels)
        else:
            draft.declare(name, "chance" if source.isChanceNode(node) else "utility", labels)
    for node, name in names.items():
        if source.isDecisionNode(node):
            draft.link([names[parent] for parent in sorted(source.parents(node))], name)
        else:
            tensor = _tensor(source, node)
            axes = draft.reserve(name, [axis for axis in tensor.names if axis != name])
            draft.set_table(axes, draft.align(name, tensor.toarray(), tensor.names[::-1], axes))
    return draft.diagram()


def to_pyagrum(diagram: Diagram) -> Any:
    gum = _pyagrum()
    nodes = classical_nodes(diagram, recall_arcs=True)
    target = gum.InfluenceDiagram()
    add = {"chance": target.addChanceNode, "decision": target.addDecisionNode, "utility": target.addUtilityNode}
    ids = {node.name: add[node.kind](gum.LabelizedVariable(node.name, "", list(node.states or "0"))) for node in nodes}
    sizes = {node.name: len(node.states) or 1 for node in nodes}
    for node in nodes:
        for parent in node.parents:
            target.addArc(ids[parent], ids[node.name])
        if node.kind != "decision":
            tensor = _tensor(target, ids[node.name])
            tensor.fillWith(aligned(node.table, [*node.parents, node.name], tensor.names[::-1], sizes).ravel().tolist())
    return target


def _tensor(diagram: Any, node: int) -> Any:
    return diagram.cpt(node) if diagram.isChanceNode(node) else diagram.utility(node)


def _pyagrum() -> Any:
    try:
        import pyagrum
    except ImportError:
        raise ModelError("This needs pyAgrum, which is optional. Install it with: pip install pyagrum") from None
    return pyagrum
