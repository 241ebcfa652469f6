"""PGMX, OpenMarkov's ProbModelXML: influence diagrams and decision analysis networks."""

from pathlib import Path

from uidjax.errors import ModelError, listing
from uidjax.formats.draft import DiagramDraft, bayesian_network
from uidjax.formats.pgmx_criteria import assign_criteria
from uidjax.formats.pgmx_links import add_links
from uidjax.formats.pgmx_potentials import add_potential, names_in
from uidjax.formats.xml_text import Element, at, attribute, child, read_xml
from uidjax.model import Diagram

TYPES = ("InfluenceDiagram", "DAN")
DYNAMIC_TYPES = ("MID", "MPAD", "DynamicLIMID", "DBN", "MDP", "POMDP", "DEC_POMDP")
ROLES = ("chance", "decision", "utility")


def read(path: Path) -> Diagram:
    root = read_xml(path, "ProbModelXML")
    body = child(root, "ProbNet")
    _check_type(attribute(body, "type"))
    _check_options(root)
    is_dan = body.get("type") == "DAN"
    draft = DiagramDraft()
    for variable in body.iterfind("Variables/Variable"):
        with at(variable):
            _declare(draft, variable, is_dan)
    for potential in body.iterfind("Potentials/Potential"):
        with at(potential):
            add_potential(draft, potential)
    add_links(draft, body.findall("Links/Link"), is_dan)
    return draft.diagram(assign_criteria(draft, root))


def _check_type(kind: str) -> None:
    if kind == "BayesianNetwork":
        raise bayesian_network()
    if kind not in TYPES:
        reason = "has limited memory" if kind == "LIMID" else "is not supported"
        reason = "is dynamic: it has time slices" if kind in DYNAMIC_TYPES else reason
        raise ModelError(f"The network's type {kind} {reason}. uidjax reads the types {listing(TYPES)}.")


def _check_options(root: Element) -> None:
    for policy in root.iterfind(".//Policies/Potential"):
        with at(policy):
            owner = listing(names_in(policy, "Variables/Variable")[:1])
            raise ModelError(f"A policy is imposed on decision {owner}, which is not supported. Remove the policy.")
    for finding in root.xpath("(.//Evidence/EvidenceCase)[1]/Finding"):
        with at(finding):
            raise ModelError(
                f"The first evidence case has a finding for {finding.get('variable')!r}. "
                "Remove it from the file, and give it with --evidence."
            )


def _declare(draft: DiagramDraft, variable: Element, is_dan: bool) -> None:
    name, role = attribute(variable, "name"), variable.get("role")
    if "timeSlice" in variable.attrib:
        raise ModelError(f"Node {name!r} has a time slice, and dynamic networks are not supported. Expand the network.")
    if role not in ROLES:
        raise ModelError(f"Node {name!r} has the role {role!r}. Use one of {listing(ROLES)}.")
    if role != "utility" and variable.get("type") not in ("finiteStates", "discretized"):
        raise ModelError(
            f"Node {name!r} is {variable.get('type')}, which only a utility may be. Give it finite states."
        )
    is_seen = is_dan and role == "chance" and variable.find("AlwaysObserved") is not None
    draft.declare(name, "observable" if is_seen else role, names_in(variable, "States/State"))
