"""The potentials of a PGMX file: tables, trees, noisy gates, sums and products."""

import re
from collections.abc import Sequence

import numpy as np

from uidjax.errors import ModelError, listing
from uidjax.formats.axes import flattened
from uidjax.formats.compact_tables import noisy_max, tree
from uidjax.formats.draft import DiagramDraft
from uidjax.formats.limits import MOST_NESTING, nested_too_deeply
from uidjax.formats.pgmx_uncertainty import with_parameters
from uidjax.formats.super_values import Combination
from uidjax.formats.xml_text import Element, attribute, child, numbers_in, text_of


def names_in(element: Element, path: str) -> list[str]:
    return [attribute(found, "name") for found in element.iterfind(path)]


def add_potential(draft: DiagramDraft, potential: Element) -> None:
    variables = names_in(potential, "UtilityVariable") + names_in(potential, "Variables/Variable")
    if not variables:
        raise ModelError("A potential names no variable. List its node first in <Variables>.")
    name, *parents = variables
    if potential.get("type") in ("Sum", "Product"):
        draft.combine(name, Combination(parents, is_product=potential.get("type") == "Product"))
    else:
        _check_form(draft, potential, name)
        axes = draft.reserve(name, parents)
        draft.set_table(axes, _Expansion(draft, axes, potential).table(potential))


def _check_form(draft: DiagramDraft, potential: Element, name: str) -> None:
    form = attribute(potential, "type")
    if form == "UnivariateDistr":
        form = potential.get("distribution", form)
    own = "icimodel" if draft[name].is_random else "exact"
    if form.lower() not in ("table", "probtable", "uniform", "tree/add", own):
        what = "a formula (Function)" if form == "Function" else f"a potential of the type {form!r}"
        raise ModelError(f"Node {name!r} has {what}, which is not supported there. Make it a table.")


class _Expansion:
    """The tables of one potential and of those nested in it, each made once however many branches refer to it."""

    def __init__(self, draft: DiagramDraft, axes: Sequence[str], root: Element) -> None:
        self.draft, self.axes, self.name = draft, axes, axes[-1]
        self.labelled = {text_of(label): label.getparent() for label in root.iterfind(".//Branch/Label")}
        self.made: dict[Element, np.ndarray] = {}

    def table(self, potential: Element, depth: int = 0) -> np.ndarray:
        if depth > MOST_NESTING:
            raise nested_too_deeply(f"The tree of {self.name!r} refers to itself or")
        if potential not in self.made:
            _check_form(self.draft, potential, self.name)
            form = potential.get("type").lower()
            make = self._noisy_gate if form == "icimodel" else self._leaf
            self.made[potential] = self._tree(potential, depth) if form == "tree/add" else make(potential)
        return self.made[potential]

    def _leaf(self, potential: Element) -> np.ndarray:
        if potential.get("type").lower() == "uniform":
            node = self.draft[self.name]
            # This is also what OpenMarkov gives a utility that has no numbers yet, and counts as 0.
            numbers, given = np.array(1 / len(node.states) if node.is_random else 0.0), []
        else:
            tag = "Parameters" if potential.find("Parameters") is not None else "Values"
            numbers, given = numbers_in(child(potential, tag), self.name), names_in(potential, "Variables/Variable")
            if values := potential.findall("UncertainValues/Value"):
                self.draft.align(self.name, numbers, given[::-1], self.axes)
                numbers = with_parameters(self.draft, self.name, given, numbers, values)
        return self.draft.align(self.name, numbers, given[::-1], self.axes)

    def _noisy_gate(self, potential: Element) -> np.ndarray:
        """Each parent and the leak draw a state. Under MAX the last of them wins, and under MIN the first."""
        name, model, count = self.name, text_of(child(potential, "Model")), self.draft.sizes[self.name]
        if not (found := re.search("(?i)(MAX|^OR$)|MIN|^AND$", model)):
            raise ModelError(f"Node {name!r} has the ICI model {model!r}. Only OR / MAX and AND / MIN are supported.")
        order = slice(None, None, -1 if found[1] else 1)
        draws: dict[tuple[str, ...], np.ndarray] = {(): np.eye(count)[-1:]}
        for part in potential.iterfind("Subpotentials/Potential"):
            given = names_in(part, "Variables/Variable")
            axes = [*[variable for variable in given if variable != name][:1], name]
            table = self.draft.align(name, numbers_in(child(part, "Values"), name), given[::-1], axes)
            draws[tuple(axes[:-1])] = flattened(table, axes, self.draft.sizes).reshape(-1, count)[:, order]
        parents = names_in(potential, "Variables/Variable")[1:]
        if {(parent,) for parent in parents} != draws.keys() - {()}:
            raise ModelError(f"The ICI model of {name!r} needs one table for each of {listing(parents)}.")
        table = noisy_max(self.draft, self.axes, {parent: draws[parent,] for parent in parents}, draws[()][0])
        return table[..., order] if count > 1 else table

    def _tree(self, potential: Element, depth: int) -> np.ndarray:
        branches = [
            (names_in(branch, "States/State"), self.table(self._potential_of(branch), depth + 1))
            for branch in potential.iterfind("Branches/Branch")
        ]
        return tree(self.draft, self.axes, attribute(child(potential, "TopVariable"), "name"), branches)

    def _potential_of(self, branch: Element) -> Element:
        if branch.find("Potential") is None and branch.find("Reference") is not None:
            if (label := text_of(child(branch, "Reference"))) not in self.labelled:
                raise ModelError(f"The tree of {self.name!r} refers to the label {label!r}, which no branch has.")
            branch = self.labelled[label]
        return child(branch, "Potential")
