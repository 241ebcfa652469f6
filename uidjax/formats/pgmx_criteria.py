"""The criteria of a PGMX file, with their scales for one total and their sides for cost-effectiveness."""

from collections.abc import Mapping

from uidjax.errors import ModelError
from uidjax.formats.draft import DiagramDraft
from uidjax.formats.numbers import parse_numbers
from uidjax.formats.xml_text import Element, at, attribute
from uidjax.model import Criterion

OPTIONS = ".//InferenceOptions/MulticriteriaOptions"


def assign_criteria(draft: DiagramDraft, root: Element) -> dict[str, Criterion]:
    """Gives each utility its criterion, which is the first if it names none. A lone, empty one is dropped."""
    units = {
        attribute(each, "name"): each.get("unit", "") for each in root.iterfind("ProbNet/DecisionCriteria/Criterion")
    }
    own = {
        variable.get("name"): variable.xpath("string(Criterion/@name)") or next(iter(units), "")
        for variable in root.iterfind("ProbNet/Variables/Variable[@role='utility']")
    }
    weights, scales = _scales(root, "Unicriterion"), _scales(root, "CostEffectiveness")
    sides = {each.get("Criterion"): each.get("Value", "") for each in root.iterfind(f"{OPTIONS}//CE_Criterion")}
    criteria = {}
    for name in filter(None, dict.fromkeys(own.values())):
        is_effect, unit = sides.get(name, name).lower() == "effectiveness", units.get(name, "").strip("- ")
        criteria[name] = Criterion(
            weights.get(name, 1.0), unit or None, "effect" if is_effect else "cost", scales.get(name, 1.0)
        )
    _check_combined(draft, {name: criteria.get(criterion, Criterion(1.0)) for name, criterion in own.items()})
    if len(criteria) == 1:
        ((name, lone),) = criteria.items()
        criteria = {name: Criterion(lone.weight, lone.unit)} if lone.weight != 1 or lone.unit else {}
    for name, criterion in own.items():
        draft.change(name, criterion=criterion if criterion in criteria else None)
    return criteria


def _scales(root: Element, analysis: str) -> dict[str, float]:
    factors = {}
    for scale in root.iterfind(f"{OPTIONS}/{analysis}/Scales/Scale"):
        with at(scale):
            criterion = attribute(scale, "Criterion")
            numbers = parse_numbers(attribute(scale, "Value"), f"the scale of {criterion!r}")
            if numbers.size != 1:
                raise ModelError(f"The scale of {criterion!r} must be one number.")
            factors[criterion] = numbers.item()
    return factors


def _check_combined(draft: DiagramDraft, criteria: Mapping[str, Criterion]) -> None:
    """OpenMarkov scales before combining in some analyses and after it in others, so the scales must agree."""
    for name, combination in draft.combinations.items():
        if combination.is_product and criteria[name].weight != 1:
            raise ModelError(
                f"The product {name!r} has a criterion with the scale {criteria[name].weight:g}, which could apply "
                "once or to each factor. Set the scale to 1, and put it into the table of one factor."
            )
        for parent in combination.parents:
            if criteria[parent].weight != criteria[name].weight:
                raise ModelError(
                    f"Node {name!r} combines {parent!r}, whose criterion has another scale. Give both one criterion."
                )
