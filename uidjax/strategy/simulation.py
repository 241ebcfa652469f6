"""Plays a strategy on the simulator, for the total utility of each play."""

from collections.abc import Callable, Hashable, Sequence

import numpy as np

from uidjax.model.groups import NOT_YET
from uidjax.model.network import Network, Table, Tables
from uidjax.plan.sdag import Branch, SDag
from uidjax.strategy.course import Course, Event
from uidjax.strategy.histories import states_in
from uidjax.strategy.legs import Legs
from uidjax.strategy.policy import CasePolicy, Choice, ExplicitPolicies, ScorePolicy, choices_of
from uidjax.strategy.rollout import Draw, Rollout, StageDraft
from uidjax.strategy.simulator import Luck, Simulator


class Simulation:
    """`entries` limits the arrays of one call to the simulator."""

    def __init__(self, network: Network, tables: Tables, sdag: SDag, policies: ExplicitPolicies, entries: int) -> None:
        self._sdag, self._policies = sdag, policies
        course = Course(network, policies, [reward for reward in network.rewards if tables[reward].any()])

        def stage(events: Sequence[Event]) -> StageDraft:
            happening = [(network.table(tables, node), is_paid) for node, is_paid in events]
            draws = [Draw(t.axes[-1], Table(t.axes[:-1], t.values), False) for t, is_paid in happening if not is_paid]
            return StageDraft(draws, [table for table, is_paid in happening if is_paid], [])

        drafts: dict[Hashable, StageDraft] = {None: stage(course.events(None, sdag.first_observations))}
        self._legs: dict[Branch, Legs] = {}
        for choice in choices_of(sdag):
            if (branch := choice.branch) and branch.group:
                legs = self._legs[branch] = Legs(course, branch)
                sets = {decision: np.arange(network.sizes[decision]) for decision in branch.decisions}
                own = {leg: stage(legs.events(leg)) for leg in legs.all_legs()}
                # Legs come in any order, so none may take over another's slots.
                kept = [v for leg in own for node, _ in legs.events(leg) for v in network.axes[node]]
                drafts[choice] = stage(legs.opening)._replace(sets=sets)
                drafts.update(own.items())
                drafts[branch] = stage(legs.closing)._replace(keeps=[*kept, *policies[choice].context])
                continue
            if draft := self._choosing(choice):
                # On a single path, one call can draw what is seen and then score the options.
                if sdag.is_path and not sdag.groups and not drafts[last := next(reversed(drafts))].sets:
                    draws, payoffs, *_ = drafts.pop(last)
                    draft = draft._replace(draws=draws, payoffs=payoffs)
                drafts[choice] = draft
            if branch and choice.decision == branch.decisions[-1]:
                drafts[branch] = stage(course.events(branch, branch.observations))
        rollout = Rollout(list(drafts.values()))
        self._stages = dict(zip(drafts, rollout.stages))
        self.simulator = Simulator(rollout, 1, entries)

    def play(self, rng: np.random.Generator, count: int, checkpoint: Callable[[], None] = lambda: None) -> np.ndarray:
        """The totals of `count` independent plays."""
        totals = np.zeros(count)

        def run(key: Hashable, plays: np.ndarray, states: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            """The states after a stage, and the alternative that it chooses."""
            if (stage := self._stages.get(key)) is None:
                return states, np.zeros(len(plays), int)
            played = self.simulator.play(stage, states, Luck.fresh(rng, plays), checkpoint)
            totals[plays] += played.payoffs
            chosen = played.by_option.argmax(axis=1)
            if isinstance(key, Choice) and not key.group and isinstance(policy := self._policies[key], CasePolicy):
                chosen = policy.best(self._columns(states, policy.context)).argmax(axis=1)
            for slot, by_option in stage.sets:
                played.states[slot, :, 0] = by_option[chosen]
            return played.states, chosen

        def through_group(choice: Choice, legs: Legs, plays: np.ndarray, states: np.ndarray) -> np.ndarray:
            policy, slots, states = self._policies[choice], self.simulator.rollout.slots, run(choice, plays, states)[0]
            columns = self._columns(states, policy.context) | {
                v: np.full(len(plays), NOT_YET) for v in legs.group.variables
            }
            while turns := list(legs.turns(columns, policy.best(columns))):
                for rows, leg, option in turns:
                    states[slots[leg.decision], rows] = option
                    states[:, rows] = run(leg, plays[rows], states[:, rows])[0]
                    for variable in columns.keys() & {leg.decision, *[node for node, _ in legs.events(leg)]}:
                        columns[variable][rows] = states[slots[variable], rows, 0]
            return states

        everyone = np.arange(count)
        arrivals = {0: [(everyone, run(None, everyone, self.simulator.start(count))[0])]}
        for junction, branches in reversed(self._sdag.branches.items()):
            if not branches or not (parts := arrivals.pop(junction, None)):
                continue
            plays, states = np.concatenate([part[0] for part in parts]), np.hstack([part[1] for part in parts])
            taken = run(Choice(junction), plays, states)[1]
            for index in states_in(taken):
                branch, own = branches[index], np.flatnonzero(taken == index)
                following = states if len(own) == len(plays) else states.take(own, axis=1)
                if legs := self._legs.get(branch):
                    following = through_group(Choice(junction, branch), legs, plays[own], following)
                for key in (*[Choice(junction, branch, d) for d in branch.decisions if not legs], branch):
                    following = run(key, plays[own], following)[0]
                arrivals.setdefault(branch.after, []).append((plays[own], following))
        return totals

    def _columns(self, states: np.ndarray, variables: Sequence[int]) -> dict[int, np.ndarray]:
        return {variable: states[self.simulator.rollout.slots[variable], :, 0] for variable in variables}

    def _choosing(self, choice: Choice) -> StageDraft | None:
        """The stage that makes a choice. A block is settled at its first decision, and `~first` is its joint option."""
        policy, decision = self._policies[choice], choice.decision
        if not isinstance(policy, ScorePolicy):
            options = policy.table.shape[-1]
            sets = {} if decision is None else {decision: np.arange(options)}
            # A list of cases is looked up on the host.
            return StageDraft(
                [], [], [] if isinstance(policy, CasePolicy) else policy.scores, options, sets, policy.context
            )
        members, options_of_block = policy.block
        if decision != members[0] or (len(options_of_block) == 1 and decision not in policy.blocks):
            return None
        scores = [
            Table(tuple([~v if v in policy.blocks else v for v in axes]), values) for axes, values in policy.scores
        ]
        sets = dict(zip(members, options_of_block.T))
        if decision in policy.blocks:
            sets[~members[0]] = np.arange(len(options_of_block))
        return StageDraft([], [], scores, len(options_of_block), sets)
