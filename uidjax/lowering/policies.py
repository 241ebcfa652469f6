"""Policies that the user imposes on some decisions. They become nodes, so any solver optimises around them."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from itertools import product
from typing import Any

import numpy as np

from uidjax.errors import ModelError, listing, suggest
from uidjax.lowering.model import Model, Recipes
from uidjax.model import Diagram, Node, utility
from uidjax.model.keyed import OTHERWISE
from uidjax.model.labelled import align_labels
from uidjax.model.partial_order import partial_order_of
from uidjax.model.revelation import unused_name
from uidjax.model.tables import check_table


def impose_policy(model: Model, policy: Mapping[str, Any], any_numbers: bool) -> Model:
    """The model in which each named decision is a random node of the same name, whose table is its policy.

    By decision, the policy has an option, a list of probabilities, or a rule with `given` and `choose` or `table`.
    If any decision stays free, one with a single option keeps each imposed one's turn. A random choice is seen by
    the decisions after it. A certain one tells them nothing new, and stays hidden to keep the S-DAG small, unless the
    plan must serve `any_numbers`.
    """
    if not isinstance(policy, Mapping):
        raise ModelError(f'A policy maps decisions to what they do, such as {{"Test": "no"}}, but got {policy!r}.')
    rules = {name: _through_views(model, _rule(_as_seen(model), name, given)) for name, given in policy.items()}
    diagram, recipes = _wait_for_reads(model.diagram, rules), model.recipes or Recipes(model.source)
    has_free = len(rules) < len(diagram.decisions)
    turns = {name: unused_name(f"{name} (imposed)", diagram) for name in rules if has_free}
    costs = {name: unused_name(f"cost of {name}", diagram) for name in rules}
    nodes = []
    for node in diagram:
        waiting = tuple(turns.get(parent, parent) for parent in node.parents)
        if node.name not in rules:
            nodes.append(dataclasses.replace(node, parents=waiting) if node.kind == "decision" else node)
            continue
        rule = rules[node.name]
        recipes.steps[costs[node.name]] = recipes.negated(recipes.table(node.name))
        recipes.steps[node.name] = recipes.build.input(policy_key(node.name), recipes.axes(rule))
        if has_free:
            is_random = any_numbers or np.count_nonzero(rule.table) * len(rule.states) > rule.table.size
            nodes.append(Node(turns[node.name], "decision", ("by its policy",), waiting))
            recipes.steps[turns[node.name]] = recipes.build.constant(0.0)
            parents = (*rule.parents, turns[node.name])
            rule = Node(rule.name, "observable" if is_random else "chance", rule.states, parents, rule.table.ravel())
        nodes += [rule, utility(costs[node.name], -node.table, parents=[node.name])]
    origins = {**model.origins, **{helper: name for name, helper in (*turns.items(), *costs.items())}}
    inputs = model.inputs | {policy_key(name): rule.table for name, rule in rules.items()}
    return dataclasses.replace(model, diagram=diagram.with_only(nodes), origins=origins, inputs=inputs, recipes=recipes)


def policy_key(decision: str) -> tuple[str, str]:
    """Where a model's inputs hold the probabilities of an imposed policy."""
    return "policy", decision


def _as_seen(model: Model) -> Callable[[str], Node]:
    """The nodes as a policy reads them. One that may stay hidden has its views' last state too."""
    views = {shown: model.diagram[view] for view, shown in _needed_views(model).items()}
    return lambda name: dataclasses.replace(views[name], name=name) if name in views else model.diagram[name]


def _needed_views(model: Model) -> dict[str, str]:
    known = model.diagram.known_without_revelation
    return {view: shown for view, shown in model.views.items() if shown not in known}


def _through_views(model: Model, rule: Node) -> Node:
    """The rule with the views of each revealed node as its parents, of which the first that shows it counts."""
    views, node_named, parents = _needed_views(model), _as_seen(model), list[str]()
    table = rule.table.reshape(1, -1)
    for name in rule.parents:
        own, count = [view for view in views if views[view] == name] or [name], len(node_named(name).states)
        # "Not seen" is the last state, and views that show a node agree.
        states = np.indices([count] * len(own)).min(axis=0).ravel()
        table = table.reshape(len(table), count, -1)[:, states].reshape(len(table) * len(states), -1)
        parents += own
    if views.keys().isdisjoint(parents):
        return rule
    shape = [len(model.diagram[parent].states) for parent in parents]
    return dataclasses.replace(rule, parents=tuple(parents), table=table.reshape(*shape, -1))


def _wait_for_reads(diagram: Diagram, rules: Mapping[str, Node]) -> Diagram:
    """Makes each decision wait for what its policy reads, and refuses what it cannot know."""
    precedence = partial_order_of(diagram)
    position = {node.name: variable for variable, node in enumerate(diagram.sorted_nodes)}
    for name, rule in rules.items():
        for given in rule.parents:
            read, reader = position[given], position[name]
            is_known = read in precedence.waits and precedence.part_of[read] == precedence.part_of[reader]
            if diagram[given].kind == "chance" and (
                not is_known or precedence.waits[read] >> precedence.decisions.index(reader) & 1
            ):
                raise ModelError(
                    f"The policy for {name!r} reads {given!r}, which that decision does not know. "
                    f"Add an arc from {given!r} to {name!r}, or make it observable."
                )
    waiting = {name: tuple(dict.fromkeys(diagram[name].parents + rule.parents)) for name, rule in rules.items()}
    try:
        return diagram.with_nodes(*(dataclasses.replace(diagram[name], parents=own) for name, own in waiting.items()))
    except ModelError as error:
        raise ModelError(f"A policy reads something that comes after its decision. {error}") from None


def _rule(node_named: Callable[[str], Node], name: str, policy: Any) -> Node:
    """A policy as a random node with a checked table."""
    node = node_named(name)
    if node.kind != "decision":
        raise ModelError(f"A policy is given for {name!r}, which is not a decision that is still to be made.")
    rule = policy if isinstance(policy, Mapping) else {"choose": policy}
    if rule.keys() - {"given"} not in ({"choose"}, {"table"}):
        raise ModelError(
            f"The policy for {name!r} has the keys {listing(rule)}. It needs 'given' and either 'choose' or 'table'."
        )
    random = Node(name, "chance", node.states, rule.get("given", ()))
    parents = list(map(node_named, random.parents))
    for parent in (parent for parent in parents if not parent.states):
        raise ModelError(f"The policy for {name!r} reads the {parent.kind} {parent.name!r}, which has no states.")
    if "table" in rule:
        table = rule["table"]
    else:
        cases = product(*(parent.states for parent in parents))
        table = [entry for case in cases for entry in _row(node, parents, rule["choose"], case)]
    table = check_table(dataclasses.replace(random, table=table), parents)
    if not table.reshape(-1, len(node.states)).any(axis=1).all():
        raise ModelError(f"The policy for {name!r} has a row of zeros. Give every case an option.")
    return dataclasses.replace(random, table=table)


def _row(node: Node, parents: Sequence[Node], choice: Any, case: Sequence[str]) -> list[Any]:
    """The probabilities of the options in one case. Rules nest by state, and may end early."""
    for parent, state in zip(parents, case):
        if not isinstance(choice, Mapping):
            break
        for key in choice.keys() - {OTHERWISE, *parent.states}:
            hint = suggest(key, parent.states, f"Its states are {listing(parent.states)}.")
            raise ModelError(
                f"The policy for {node.name!r} names {key!r}, which is no state of {parent.name!r}. {hint}"
            )
        if state not in choice and OTHERWISE not in choice:
            raise ModelError(
                f"The policy for {node.name!r} does not say what to do if {parent.name} = {state}. "
                f"Add that state, or {OTHERWISE!r} for all the others."
            )
        choice = choice[state if state in choice else OTHERWISE]
    if isinstance(choice, str | int):
        return [position == node.index(str(choice)) for position in range(len(node.states))]
    if not isinstance(choice, Mapping) and np.shape(choice) == (len(node.states),):
        return list(np.asarray(align_labels(choice, [node], node.name)))
    raise ModelError(
        f"The policy for {node.name!r} has {choice!r} where it needs an option, or {len(node.states)} probabilities."
    )
