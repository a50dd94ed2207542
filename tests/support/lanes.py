"""Starting lanes in tests, and finding their cards by step."""

from loopx_kernel.capabilities.lanes import catalog
from loopx_kernel.capabilities.lanes.parsing import parse_lane


class Steps:
    """A started lane. `steps.fix` is that step's todo as it now stands."""

    def __init__(self, session, lane, settings):
        self.owner = session.project.as_owner()
        self.started = session.lanes.start(lane, settings)

    @property
    def progress(self):
        return self.owner.lanes.progress(self.started.progress.id)

    def __getattr__(self, step):
        [todo] = [card.todo for card in self.progress.cards if card.step == step]
        return todo

    def do(self, session, step, evidence):
        return session.completion.complete(getattr(self, step).number, evidence)

    def approve(self):
        [gate] = self.owner.views.open_gates()
        return self.owner.gates.approve(gate.number)

    def brief(self, step):
        return self.owner.views.brief(getattr(self, step).number)


def start(session, name, **settings):
    return Steps(session, catalog.find(name, None, None), settings)


def start_own(session, source, **settings):
    return Steps(session, parse_lane("ours", "user", f'title = "Ours"\n{source}'), settings)


def write(folder, name, text):
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    (folder / name).write_text(text)
