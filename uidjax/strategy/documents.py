"""Strategies as JSON, both ways. `docs/strategies.md` describes the formats."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from uidjax.errors import ModelError
from uidjax.lowering.merging import Block
from uidjax.model import Node
from uidjax.model.cases import STATE, Cases
from uidjax.model.groups import NOT_YET, Component, Group
from uidjax.model.network import Table
from uidjax.plan.sdag import Branch, SDag
from uidjax.strategy.policy import (
    CasePolicy,
    Choice,
    ExplicitPolicies,
    ScorePolicy,
    TablePolicy,
    score_policies,
    tabulate,
)

TABLES_FORMAT, CASES_FORMAT, SCORES_FORMAT = "uidjax-strategy-1", "uidjax-strategy-2", "uidjax-scores-1"
MOST_TABULATED = 2**20
"""Scores are written as tables up to this many entries, which make a file of a few megabytes."""


class Detached(NamedTuple):
    """A strategy apart from any diagram. Its variables are positions in `nodes`, and its junctions only labels."""

    nodes: Sequence[Node]
    sdag: SDag
    policies: ExplicitPolicies


def write_strategy(nodes: Sequence[Node], sdag: SDag, policies: ExplicitPolicies) -> dict[str, Any]:
    tables = tabulate(policies, [len(node.states) for node in nodes], MOST_TABULATED)
    if tables is None:
        return write_scores(nodes, sdag, policies)
    position = {junction: index for index, junction in enumerate(reversed(sdag.branches))}

    def policy(choice: Choice) -> dict[str, Any]:
        own = tables[choice]
        rows = own.table.reshape(-1, own.table.shape[-1])
        return {
            "context": _names(nodes, own.context),
            **({"cases": own.cases.rows.tolist()} if isinstance(own, CasePolicy) else {}),
            "choice": rows.argmax(axis=1).tolist(),
            "ties": {str(case): rows[case].nonzero()[0].tolist() for case in np.flatnonzero(rows.sum(axis=1) > 1)},
        }

    def branch(own: Branch) -> dict[str, Any]:
        rest = {"observations": _names(nodes, own.observations), "then": position[own.after]}
        if not (group := own.group):
            decisions = [{"name": nodes[d].name, **policy(Choice(own.before, own, d))} for d in own.decisions]
            return {"decisions": decisions, **rest}
        idle, moves = ([[nodes[d].name, option] for d, option in pairs] for pairs in (group.idle, group.moves))
        return {"group": {"declines": idle, "moves": moves, **policy(Choice(own.before, own))}, **rest}

    junctions = [
        {"step": policy(Choice(junction)) if len(branches) > 1 else None, "branches": list(map(branch, branches))}
        for junction, branches in reversed(sdag.branches.items())
    ]
    return {**_heading(CASES_FORMAT if sdag.groups else TABLES_FORMAT, nodes, sdag), "junctions": junctions}


def write_scores(nodes: Sequence[Node], sdag: SDag, policies: ExplicitPolicies) -> dict[str, Any]:
    if not sdag.is_path or sdag.groups:
        raise ModelError("Scores cannot hold a strategy that chooses the order of the decisions. Use to_dict().")
    stages = []
    for branch in sdag.forwards():
        moves = []
        for decision in branch.decisions:
            policy = policies[Choice(branch.before, branch, decision)]
            alone = Block((decision,), np.arange(len(nodes[decision].states))[:, None])
            members, options = policy.block if isinstance(policy, ScorePolicy) else alone
            if members[0] == decision:
                scores = [
                    {"context": _names(nodes, axes), "table": values.astype(np.int64).ravel().tolist()}
                    for axes, values in policy.scores  # type: ignore[union-attr]
                ]
                moves.append({"decisions": _names(nodes, members), "options": options.tolist(), "scores": scores})
        stages.append({"moves": moves, "observations": _names(nodes, branch.observations)})
    return {**_heading(SCORES_FORMAT, nodes, sdag), "stages": stages}


def read_strategy(document: Any) -> Detached:
    readers = {TABLES_FORMAT: _read_tables, CASES_FORMAT: _read_tables, SCORES_FORMAT: _read_scores}
    if not isinstance(document, Mapping) or document.get("format") not in list(readers):
        raise ModelError("A strategy must be one that uidjax returned or saved. To give your own rules, use a policy.")
    try:
        nodes = [Node(name, "chance", states) for name, states in document["states"].items()]
        return Detached(nodes, *readers[document["format"]](document, nodes))
    except (KeyError, IndexError, TypeError, ValueError, AttributeError, OverflowError) as error:
        raise ModelError(f"The strategy is damaged ({error!r}). Save it again with `uidjax solve`.") from None


def _read_tables(document: Mapping[str, Any], nodes: Sequence[Node]) -> tuple[SDag, ExplicitPolicies]:
    variables = {node.name: variable for variable, node in enumerate(nodes)}
    branches, policies = dict[int, list[Branch]](), {}

    def policy(given: Mapping[str, Any], count: int) -> TablePolicy | CasePolicy:
        context = tuple([variables[name] for name in given["context"]])
        chosen = _positions(given["choice"], count)
        rows = chosen[:, None] == np.arange(count)
        for case, tied in given.get("ties", {}).items():
            # The choice that is written stays the one that is taken, even if it has been edited.
            if chosen[int(case)] == min(tied):
                rows[int(case), _positions(tied, count)] = True
        shape = [len(nodes[variable].states) for variable in context]
        if "cases" not in given or document["format"] != CASES_FORMAT:
            return TablePolicy(context, rows.reshape(*shape, count))
        cases = np.array(given["cases"])
        if (
            cases.dtype.kind != "i"
            or cases.shape != (len(rows), len(shape))
            or ((cases < NOT_YET) | (cases >= shape)).any()
        ):
            raise ValueError("a policy needs a case for each choice, with a state for each variable of its context")
        return CasePolicy(Cases(context, cases.astype(STATE)), rows)

    def options(pairs: Sequence[Sequence[Any]]) -> tuple[tuple[int, int], ...]:
        named = [(variables[name], option) for name, option in pairs]
        return tuple([(d, int(_positions([option], len(nodes[d].states))[0])) for d, option in named])

    for junction, given in reversed(list(enumerate(document["junctions"]))):
        if len(given["branches"]) > 1:
            policies[Choice(junction)] = policy(given["step"], len(given["branches"]))
        leaving = []
        for each in given["branches"]:
            if each["then"] not in branches:
                raise ValueError("a branch leads to no later junction")
            if own := each.get("group"):
                moves = options(own["moves"])
                members = Component(tuple(sorted({decision for decision, _ in moves})), ())
                group = Group(junction, each["then"], (members,), options(own["declines"]), moves)
                leaving.append(branch := Branch(junction, each["then"], group.decisions, (), group))
                policies[Choice(junction, branch)] = policy({"cases": None, **own}, 1 + len(moves))
                continue
            decisions = tuple([variables[decision["name"]] for decision in each["decisions"]])
            leaving.append(branch := Branch(junction, each["then"], decisions, ()))
            for decision, own in zip(decisions, each["decisions"]):
                policies[Choice(junction, branch, decision)] = policy(own, len(nodes[decision].states))
        branches[junction] = leaving
    if not branches:
        raise ValueError("there is no junction")
    return SDag(list(variables), (), branches), policies


def _read_scores(document: Mapping[str, Any], nodes: Sequence[Node]) -> tuple[SDag, ExplicitPolicies]:
    variables, sizes = {node.name: variable for variable, node in enumerate(nodes)}, [len(n.states) for n in nodes]
    lengths, scores, blocks, branches = list(sizes), {}, [], []
    for junction, stage in enumerate(document["stages"]):
        decisions: list[int] = []
        for move in stage["moves"]:
            members = tuple([variables[name] for name in move["decisions"]])
            columns = zip(members, zip(*move["options"], strict=True), strict=True)
            options = np.stack([_positions(column, sizes[member]) for member, column in columns], axis=1)
            if options.tolist() != [[option] for option in range(sizes[members[0]])]:
                blocks.append(Block(members, options))
            lengths[members[0]], tables = len(options), []
            for score in move["scores"]:
                axes = tuple([variables[name] for name in score["context"]])
                shape = [lengths[variable] for variable in (*axes, members[0])]
                tables.append(Table(axes, np.array(score["table"], np.int64).reshape(shape).astype(float)))
            scores[members[0]] = tables
            decisions += members
        branches.append(Branch(junction, junction + 1, tuple(decisions), ()))
    path = SDag(list(variables), (), {len(branches): [], **{branch.before: [branch] for branch in reversed(branches)}})
    return path, score_policies(path, sizes, scores, blocks)


def _positions(numbers: Sequence[int], count: int) -> np.ndarray:
    positions = np.array(numbers)
    if positions.dtype.kind != "i" or positions.ndim != 1 or not ((positions >= 0) & (positions < count)).all():
        raise ValueError(f"an option must be a whole number from 0 to {count - 1}")
    return positions


def _heading(version: str, nodes: Sequence[Node], sdag: SDag) -> dict[str, Any]:
    states = {node.name: list(node.states) for node in nodes if node.states}
    return {"format": version, "states": states, "observations": _names(nodes, sdag.first_observations)}


def _names(nodes: Sequence[Node], variables: Sequence[int]) -> list[str]:
    return [nodes[variable].name for variable in variables]
