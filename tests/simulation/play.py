"""Who acts next, what goes wrong, and how the world is brought to its end."""

from tests.simulation.agents import Conversation, Ticker
from tests.simulation.history import History
from tests.simulation.outcome import Outcome
from tests.simulation.owner import Owner

_MOST_EXTRA_STEPS = 3_000
_MOST_LAST_ROUNDS = 60
ESSENTIALS = {
    *("edit_tracked", "edit_untracked", "commit", "accept", "steer", "pause", "clean"),
    *("run killed", "command killed", "note delivered"),
    *("finished by runner", "finished by claude", "finished by ticker"),
}
"""The steps and outcomes that even a short play must have."""
_RARER_OUTCOMES = {
    *("run killed as the branch moved", "check_failed", "fail", "question", "interrupted"),
    *("crashed", "conflict", "red merge", "in the way", "took in commits", "stuck"),
}


class Play:
    def __init__(self, world):
        self.world, self.owner = world, (owner := Owner(world))
        self.agents = [Conversation(world, "claude"), Ticker(world, "ticker")]
        self.weights = {
            self.converse: 14,
            self.tick: 12,
            self.overreach: 1,
            owner.run: 8,
            owner.land: 1,
            owner.plan: 2,
            owner.stop_reviewing: 0.5,
            owner.start_reviewing: 1.5,
            owner.accept: 10,
            owner.send_back: 1,
            owner.answer: 8,
            owner.steer: 2,
            owner.pause: 0.5,
            owner.resume: 8,
            owner.cap_turns: 0.5,
            owner.lift_cap: 4,
            owner.edit_tracked: 1,
            owner.edit_untracked: 1,
            owner.edit_ignored: 1,
            owner.stage: 1,
            owner.commit: 1,
            owner.merge: 1,
            owner.visit_branch: 2,
            owner.leave_branch: 1,
            owner.get_in_the_way: 8,
            owner.make_way: 2,
            self.kill_run: 1,
            self.kill_run_as_it_lands: 0.5,
            self.kill_command: 3,
            self.clean: 0.5,
        }

    @property
    def everything(self):
        return {step.__name__ for step in self.weights} | ESSENTIALS | _RARER_OUTCOMES

    def missing(self, wanted):
        return wanted - self.world.did - History.of(self.world).outcomes()

    def play(self, steps, wanted):
        """At least this many steps. What comes of them depends on races, so it then goes on until
        each wanted kind of thing has happened."""
        self.owner.begin()
        for agent in self.agents:  # Each takes a todo before the fleet can take them all.
            self.world.begin_step(agent.name)
            agent.step()
        while len(self.world.steps) < steps:
            self._step()
        while self.missing(wanted) and len(self.world.steps) < steps + _MOST_EXTRA_STEPS:
            for _ in range(20):
                self._step()
        self._finish()
        return Outcome.of(self.world, self.owner)

    def _step(self):
        world = self.world
        is_new = [step.__name__ not in world.did for step in self.weights]
        weights = [max(w, 3 * new) for w, new in zip(self.weights.values(), is_new, strict=True)]
        while True:
            (step,) = world.dice.choices(list(self.weights), weights)
            world.begin_step(step.__name__)
            if step() is not False:
                break
            world.steps[-1] += " (nothing to do)"
        world.did.add(step.__name__)
        found, expected = self.owner.belongings()
        assert found == expected

    def converse(self):
        self.agents[0].step()

    def tick(self):
        self.agents[1].step()

    def overreach(self):
        return self.world.dice.choice(self.agents).overreach()

    def kill_run(self):
        if not self.world.is_running():
            return False
        if self.world.dice.random() < 0.5:
            self.world.doom_run(self.world.dice.randrange(30))
        else:
            self.world.run.kill()
            self.world.await_run()
        return True

    def kill_run_as_it_lands(self):
        if is_running := self.world.is_running():
            self.world.doom_run("landing")
        return is_running

    def kill_command(self):
        self.world.is_command_doomed = True

    def clean(self):
        """`git clean` deletes the store under everyone. Agents go on until it is restored."""
        world = self.world
        world.is_command_doomed = False
        world.read("status")
        self.owner.clean()
        for _ in range(world.dice.randrange(4)):
            world.dice.choice(self.agents).step()
        if world.run:
            world.await_run(codes=(0, 1))
        assert not (world.root / ".loopx/state.db").exists(), "rule 7: a store was made afresh"
        self.owner.restore()

    def _finish(self):
        world, owner = self.world, self.owner
        world.begin_step("the end")
        world.hurry()
        for agent in self.agents:
            agent.retire()
        if world.is_running():
            world.run.kill()
            world.await_run()
        for step in (owner.resume, owner.lift_cap, owner.make_way):
            step()
        for _ in range(_MOST_LAST_ROUNDS):
            world.start_run()
            world.await_run()
            if not owner.todos():
                return
            world.begin_step("clear the gates")
            while owner.accept() or owner.answer():
                pass
        raise AssertionError(f"The work never ends: {owner.todos()}")
