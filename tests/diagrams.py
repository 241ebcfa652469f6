"""Seeded random diagrams, small enough for the reference solver and awkward on purpose."""

import random
from dataclasses import replace

import numpy as np

from uidjax.model import Diagram, Node
from uidjax.model.shorthands import budget


def random_diagram(seed, *, chance=2, observable=4, decisions=3, utilities=3, ordered=False):
    """A valid diagram with that many nodes of each kind, named C0, O0, D0, U0 and so on.

    With `ordered`, an arc leads from each decision to the next, which makes an ordinary influence diagram.
    """
    rng = random.Random(seed)
    variables = _causal_order(rng, chance, observable, decisions)
    parts = [variables]
    if len(variables) > 1 and not ordered and rng.random() < 0.12:
        apart = rng.sample(variables, len(variables) // 2)
        parts = [[name for name in variables if (name in apart) == side] for side in (True, False)]

    parents = {}
    for part in parts:
        _add_causal_arcs(rng, part, parents, ordered)
        for name in _named("C", part):
            if rng.random() < 0.2:
                _show_to_later_decisions(rng, name, part, parents)
    for number in range(utilities):
        parents[f"U{number}"] = _utility_parents(rng, parts[number % len(parts)], number)

    nodes = _with_numbers(rng, parents)
    rng.shuffle(nodes)
    return Diagram(nodes)


def asymmetric_diagram(seed, **sizes):
    """A random diagram in which some hidden nodes can be revealed, and some combinations are forbidden."""
    rng, diagram = random.Random(seed), random_diagram(seed, **{"chance": 3, "observable": 2, **sizes})
    # Joining the parts of a diagram could leave it open who knows what.
    nodes = [replace(n, parents=[p for p in n.parents if p[0] != "C"]) if n.kind == "decision" else n for n in diagram]
    nodes = nodes if rng.random() < 0.6 or not sizes.get("ordered") else list(diagram)
    known = [
        node for node in nodes if node.name[0] in "DO" or any(node.name in d.parents for d in nodes if d.name[0] == "D")
    ]
    for position, node in enumerate(nodes):
        if node.kind == "chance" and rng.random() < 0.75:
            revealers = rng.sample([each for each in known if each.name != node.name], rng.choice([1, 1, 2]))
            nodes[position] = replace(node, revealed_by={each.name: rng.choice(each.states) for each in revealers})
            known.append(node)
    return Diagram(_with_rules(rng, nodes, rng.choice([0, 1, 1, 2])))


def optional_actions(seed, count=3, *, in_pairs=False):
    """Actions in both spellings, some of them ordered or tied by a result, perhaps between other decisions.

    With `in_pairs`, each two actions wait for the two before them.
    """
    rng, numbers = random.Random(seed), np.random.default_rng(seed)

    def rows(*shape):
        return numbers.dirichlet(np.full(shape[-1], 0.7), shape[:-1])

    nodes, before = [Node("Cause", "chance", ["a", "b"], (), rows(2))], []
    if rng.random() < 0.3:
        nodes.append(Node("Hint", "observable", ["a", "b"], ["Cause"], rows(2, 2)))
    if rng.random() < 0.3:
        nodes.append(Node("First", "decision", ["a", "b"]))
        nodes.append(Node("Stake", "utility", (), ["Cause", "First"], numbers.normal(0, 3, (2, 2))))
        before = ["First"]
    for number in range(count):
        action, result, kind = (
            f"Act{number}",
            f"Result{number}",
            rng.choice(["revealed"] * 3 + ["not done"] * 3 + ["duty"]),
        )
        options = rng.choice([["yes", "no"], ["yes", "no"], ["no", "yes"], ["yes", "more", "no"]])
        acts, cause = np.array([option != "no" for option in options]), ["Cause"] * (rng.random() < 0.85)
        after = [f"Act{number - 1}"] * (number > 0 and rng.random() < 0.15)
        after = [f"Act{earlier}" for earlier in range(number - number % 2)] if in_pairs else after
        nodes.append(Node(action, "decision", options, [*before, *after], acts * numbers.uniform(0, 1, len(options))))
        table = rows(*[2] * len(cause), len(options), 2)
        if kind == "revealed":
            nodes.append(
                Node(result, "chance", ["a", "b"], cause, table[..., 0, :], {action: [o for o in options if o != "no"]})
            )
        elif kind == "not done":
            table = np.where(acts[:, None], np.concatenate([table, 0 * table[..., :1]], axis=-1), [0, 0, 1])
            nodes.append(Node(result, "observable", ["a", "b", "not done"], [*cause, action], table))
        else:
            nodes.append(Node(result, "observable", ["a", "b"], [*cause, action], table))
        if rng.random() < 0.5:
            income = numbers.normal(0, 3, (len(nodes[-1].states), 1)) * acts
            nodes.append(Node(f"Income{number}", "utility", (), [result, action], income))
    actions = [node for node in nodes if node.name.startswith("Act")]
    if rng.random() < 0.3:
        joint = rng.sample(actions, rng.choice([2, count]))
        nodes.append(
            Node(
                "Joint",
                "observable",
                ["a", "b"],
                ["Cause", *[n.name for n in joint]],
                rows(2, *[len(n.states) for n in joint], 2),
            )
        )
    nodes.append(Node("Last", "decision", ["a", "b"], [node.name for node in actions] * (rng.random() < 0.3)))
    nodes.append(
        Node("Guess", "utility", (), ["Cause", "Last"], np.array([[10, 0], [0, 10]]) + numbers.normal(0, 1, (2, 2)))
    )
    if rng.random() < 0.3:
        nodes.append(budget(rng.uniform(0.3, 1.5), [node.name for node in actions]))
    return Diagram(_with_rules(rng, nodes, rng.choice([0, 0, 1])))


def _with_rules(rng, nodes, count):
    """Each forbids one combination, by a constraint or by an infinite loss."""
    rules = []
    for number in range(count):
        first = rng.choice([node for node in nodes if node.kind == "decision"])
        parents = [first, rng.choice([node for node in nodes if node.states and node is not first])]
        allowed = np.ones([len(node.states) for node in parents], bool)
        allowed.flat[rng.randrange(allowed.size)] = False
        kind, table = rng.choice([("constraint", allowed)] * 3 + [("utility", np.where(allowed, 1, -np.inf))])
        rules.append(Node(f"Rule{number}", kind, (), [node.name for node in parents], table))
    return [*nodes, *rules]


def _named(letters, names):
    return [name for name in names if name[0] in letters]


def _one_of(rng, names, probability):
    return [rng.choice(names)] if names and rng.random() < probability else []


def _causal_order(rng, chance, observable, decisions):
    """Hidden causes tend to come first and observables last, so that decisions have something to reveal."""
    spans = {"C": (chance, -1.0, 1.0), "D": (decisions, 0.0, 1.0), "O": (observable, 0.6, 2.6)}
    times = {
        f"{letter}{number}": rng.uniform(first, last)
        for letter, (count, first, last) in spans.items()
        for number in range(count)
    }
    return sorted(times, key=times.get)


def _add_causal_arcs(rng, part, parents, ordered):
    for position, name in enumerate(part):
        earlier = part[:position]
        causes, made = _named("C", earlier), _named("D", earlier)
        if name[0] == "D":
            chosen = _one_of(rng, _named("DO", earlier), 0.15) + (made[-1:] if ordered else [])
        elif name[0] == "O":
            releasing = {parent for other in _named("O", earlier) for parent in parents[other]}
            idle = [decision for decision in made if decision not in releasing]
            chosen = _one_of(rng, idle, 0.8) or _one_of(rng, made, 0.5)
            chosen += (_one_of(rng, causes[:1], 0.85) or _one_of(rng, causes, 0.8)) + _one_of(rng, earlier, 0.2)
        else:
            chosen = _one_of(rng, causes, 0.6) + _one_of(rng, earlier, 0.5)
        parents[name] = list(dict.fromkeys(chosen))


def _show_to_later_decisions(rng, name, part, parents):
    """Splits the decisions into a first group that does not know the node and a second that does."""
    decisions = _named("D", part)
    later = _named("D", part[part.index(name) :])
    if not later:
        return
    split = decisions.index(rng.choice(later))
    unaware, knowing = decisions[:split], decisions[split:]
    for decision in knowing:
        if _ancestors(decision, parents).isdisjoint(knowing):
            parents[decision].append(name)
            for other in reversed(unaware):
                if other not in _ancestors(decision, parents):
                    parents[decision].append(other)


def _ancestors(name, parents):
    return set(parents[name]).union(*(_ancestors(parent, parents) for parent in parents[name]))


def _utility_parents(rng, part, number):
    if rng.random() < 0.04:
        return []
    decisions, causes = _named("D", part), _named("C", part)
    chosen = [decisions[-1 - number % len(decisions)]] if decisions else []
    chosen += (_one_of(rng, causes[:1], 0.85) or _one_of(rng, causes, 0.8)) + _one_of(rng, part, 0.3)
    return list(dict.fromkeys(chosen))


def _with_numbers(rng, parents):
    kinds = {"C": "chance", "O": "observable", "D": "decision", "U": "utility"}
    coarse = rng.random() < 0.2  # Small whole numbers make ties.
    offset = rng.choice([0, 0, -15, 15])
    states, nodes = {}, []
    for name, its_parents in parents.items():
        rng.shuffle(its_parents)
        shape = [len(states[parent]) for parent in its_parents]
        size = rng.choices([1, 2, 3], [4, 78, 18])[0]
        states[name] = [] if name[0] == "U" else [f"{name.lower()}{letter}" for letter in "abc"[:size]]
        if name[0] == "U":
            # A chequered pattern rewards a right guess, so that information is worth having.
            signs = [(-1) ** sum(position) for position in np.ndindex(*shape)]
            table = [offset + sign * (rng.randint(0, 1) if coarse else rng.uniform(-1, 10)) for sign in signs]
        elif name[0] == "D":
            table = None if coarse or rng.random() < 0.4 else [rng.uniform(-0.1, 0.5) for _ in range(size)]
        else:
            table = _probabilities(rng, shape, size, coarse)
            switches = [parent for parent in _named("D", its_parents) if len(states[parent]) > 1]
            if name[0] == "O" and switches and size < 3 and rng.random() < 0.35:
                table = _with_not_done(table, its_parents.index(switches[0]))
                states[name].append("not done")
        nodes.append(Node(name, kinds[name[0]], states[name], its_parents, table))
    return nodes


def _probabilities(rng, shape, size, coarse):
    # A share of 1 makes the table deterministic.
    zero_share = rng.choices([0.0, 0.3, 1.0], [78, 16, 6])[0] if shape else rng.choices([0.0, 0.5], [92, 8])[0]
    rows = []
    for position in np.ndindex(*shape):
        row = [0.0 if rng.random() < zero_share else 1.0 if coarse else rng.uniform(0.02, 0.7) for _ in range(size)]
        row[sum(position) % size if rng.random() < 0.85 else rng.randrange(size)] = 1.0
        rows.append([weight / sum(row) for weight in row])
    return np.reshape(rows, [*shape, size])


def _with_not_done(table, decision_axis):
    """The table of a test result, whose new last state is certain under the decision's last option."""
    table = np.concatenate([table, np.zeros_like(table[..., :1])], axis=-1)
    np.moveaxis(table, decision_axis, 0)[-1] = np.eye(table.shape[-1])[-1]
    return table
