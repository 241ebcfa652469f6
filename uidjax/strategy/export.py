"""A strategy as JSON. `docs/strategies.md` describes the format."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from uidjax.model import Diagram
from uidjax.plan.sdag import Branch, SDag
from uidjax.strategy.policy import Choice, Policy

FORMAT = "uidjax-strategy-1"


def exported(diagram: Diagram, sdag: SDag, policies: Mapping[Choice, Policy]) -> dict[str, Any]:
    nodes = diagram.sorted_nodes
    position = {junction: index for index, junction in enumerate(reversed(sdag.branches))}

    def policy(choice: Choice) -> dict[str, Any]:
        context, best = policies[choice]
        rows = best.reshape(-1, best.shape[-1])
        return {
            "context": [nodes[variable].name for variable in context],
            "choice": rows.argmax(axis=1).tolist(),
            "ties": {str(case): rows[case].nonzero()[0].tolist() for case in np.flatnonzero(rows.sum(axis=1) > 1)},
        }

    def branch(own: Branch) -> dict[str, Any]:
        return {
            "decisions": [{"name": nodes[d].name, **policy(Choice(own.before, own, d))} for d in own.decisions],
            "observations": [nodes[variable].name for variable in own.observations],
            "then": position[own.after],
        }

    return {
        "format": FORMAT,
        "states": {node.name: list(node.states) for node in nodes if node.states},
        "observations": [nodes[variable].name for variable in sdag.first_observations],
        "junctions": [
            {"step": policy(Choice(junction)) if len(branches) > 1 else None, "branches": list(map(branch, branches))}
            for junction, branches in reversed(sdag.branches.items())
        ],
    }
