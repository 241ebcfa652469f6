"""Likelihood evidence, as a plain finding on a new child of the node (Pearl's virtual evidence)."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np

from uidjax.errors import ModelError
from uidjax.model import Diagram, observable, utility
from uidjax.model.parameters import blaming
from uidjax.model.revelation import unused_name
from uidjax.model.tables import check_table


def as_findings(diagram: Diagram, evidence: Mapping[str, Any]) -> tuple[Diagram, dict[str, Any]]:
    findings, reports = dict(evidence), []
    for name, given in evidence.items():
        if isinstance(given, str | Real):
            continue
        with blaming(f"The likelihood of {name!r}"):
            if not diagram[name].is_random:
                raise ModelError("Only a random node can have one. Give a decision's option by its name.")
            likelihood = check_table(utility(name, given, parents=[name]), [diagram[name]])
            if likelihood.min() < 0 or not likelihood.any():
                raise ModelError("Each number must be at least 0, and one must be more.")
        shares = likelihood / likelihood.max()
        reports.append(
            observable(
                unused_name(f"The report on {name}", diagram),
                ["as given", "other"],
                np.stack([shares, 1 - shares], axis=-1),
                parents=[name],
            )
        )
        del findings[name]
        findings[reports[-1].name] = "as given"
    return diagram.with_nodes(*reports), findings
