"""A lane with its placeholders filled from what is known so far."""

import hashlib
from collections.abc import Callable, Iterator, Mapping

from loopx_kernel.capabilities.lanes import evidence, records, store, templates, values
from loopx_kernel.capabilities.lanes.judges import JUDGES
from loopx_kernel.capabilities.lanes.parsing import parse_lane
from loopx_kernel.capabilities.lanes.records import Field, Lane, Source, Step, StepOutline, Watch
from loopx_kernel.capabilities.lanes.values import LOOK, Judgment, Value, sentence, unknown
from loopx_kernel.capabilities.monitors.records import OPEN_TO_AGENTS
from loopx_kernel.core.model import inputs
from loopx_kernel.core.model.records import Todo
from loopx_kernel.core.model.refusals import InvalidInput
from loopx_kernel.core.model.text import clip

_QUOTED_BYTES = 700
_TITLE_BYTES = 3_500
_DESCRIPTION_BYTES = 50_000


class Plan:
    def __init__(self, lane: Lane, facts: Mapping[str, Value]) -> None:
        self.lane = lane
        self.facts = dict(facts)

    @classmethod
    def of(cls, started: store.StartedLane) -> "Plan":
        lane = parse_lane(started.name, started.origin, started.source)
        return cls(lane, {name: Value(*pair) for name, pair in started.facts.items()})

    @classmethod
    def with_settings(cls, lane: Lane, settings: Mapping[str, str]) -> "Plan":
        """An empty setting counts as not given."""
        plan, fields = cls(lane, {}), {field.name: field for field in lane.inputs}
        for name, text in settings.items():
            if name not in fields:
                raise InvalidInput("unknown_input", sentence(unknown("input", name, fields)))
            if text.strip():
                plan._set(fields[name], text)
        plan.learn({})
        return plan

    def _set(self, field: Field, text: str) -> None:
        # A value that may go into a command is kept exactly, as the command is.
        may_run = any(step.check or step.monitor for step in self.lane.steps.values())
        checked = inputs.short_text if may_run else inputs.sentence
        text = text and checked(text, f"value of {field.name}")
        with values.as_invalid_input(field.name):
            self.facts[field.name] = Value(text and values.checked(text, field.kind))

    def learn(self, facts: Mapping[str, object]) -> None:
        """Add these facts, and fill in each default whose placeholders are now known."""
        self.facts |= {name: Value(str(fact)) for name, fact in facts.items()}
        by_need = sorted(self.lane.inputs, key=lambda f: templates.placeholders(f.default or ""))
        for field in by_need:
            if field.name not in self.facts and self.can_fill(field.default):
                self._set(field, self.fill(field.default or "").strip())

    def can_fill(self, template: str | None) -> bool:
        return template is not None and self.facts.keys() >= set(templates.placeholders(template))

    def require_ready(self) -> None:
        """Check everything that is already known, so that a mistake does not surface days later."""
        missing = [f for f in self.lane.inputs if f.default is None and f.name not in self.facts]
        if names := ", ".join(field.name for field in missing):
            message = f"{self.lane.name} needs {names}."
            raise InvalidInput("missing_input", message, records.GIVE_INPUTS, self.lane.name)
        for step in self.lane.steps.values():
            if self.can_fill(step.network):
                with values.as_invalid_input(f"steps.{step.name}.network"):
                    self.sites(step)
            for name, template in step.judge_arguments.items():
                if self.can_fill(template):
                    with values.as_invalid_input(f"steps.{step.name}"):
                        self._argument(step, name)

    @property
    def texts(self) -> dict[str, str]:
        return {name: value.text for name, value in self.facts.items()}

    @property
    def inputs(self) -> dict[str, str]:
        names = [field.name for field in self.lane.inputs]
        return {name: self.facts[name].text for name in names if name in self.facts}

    def fill(self, template: str) -> str:
        return templates.fill(template, self.texts)

    def seconds(self, template: str) -> int:
        with values.as_invalid_input("every"):
            return values.duration(self.fill(template))

    def line(self, template: str) -> str:
        return clip(" ".join(self.fill(template).split()), _TITLE_BYTES)

    def description(self, step: Step) -> str:
        parts = [clip(self.fill(step.description), _DESCRIPTION_BYTES)]
        if form := evidence.template(step.evidence):
            lead = "To complete this, put these lines in your evidence or closing summary:"
            parts.append(f"{lead}\n\n```\n{form}\n```")
        return "\n\n".join(filter(None, parts))

    def question(self, step: Step) -> str:
        """The question for a step's gate.

        Long values are cut; the gate's context has them in full.
        """
        short = {name: clip(text, _QUOTED_BYTES) for name, text in self.texts.items()}
        question = templates.fill(step.gate or "", short)
        # The sites come first and uncut, so that a lane file cannot hide them. The notice is
        # short, so that a line which is cut still shows the question.
        if step.network:
            sites = self.fill(step.network).replace(",", " ").split()
            where = ", ".join(
                "any public site" if s.lower() == values.ANY_SITE else s for s in sites
            )
            question = f"Uses the network ({where}). {question}"
        return clip(question, _TITLE_BYTES)

    def sites(self, step: Step) -> list[str]:
        return values.sites(self.fill(step.network or ""))

    @property
    def sources(self) -> list[Source]:
        """The pages that the lane has saved."""
        return [
            source
            for step in self.lane.steps.values()
            for field in step.evidence
            if field.type == evidence.PAGES
            for source in evidence.sources_in(self.facts.get(f"{step.name}.{field.name}"))
        ]

    def _command(self, template: str) -> str:
        return templates.fill_command(template, self.texts, self.lane.command_inputs)

    def check(self, step: Step) -> str | None:
        """The step's check command, or None if it uses the goal's."""
        command = self._command(step.check or "")
        return (templates.inverted(command) if step.must_fail else command) if command else None

    def target(self, watch: Watch) -> str:
        return (self._command if watch.provider == "command" else self.fill)(watch.target)

    @property
    def commands(self) -> list[str]:
        """Every command that LoopX would run for this lane."""
        found = []
        for step in self.lane.steps.values():
            found.append(self._command(step.check or ""))
            if step.monitor and step.monitor.provider not in OPEN_TO_AGENTS:
                prefix = "" if step.monitor.provider == "command" else f"{step.monitor.provider}: "
                found.append(prefix + self.target(step.monitor))
        return list(dict.fromkeys(filter(None, found)))

    @property
    def allow_code(self) -> str:
        """A hash of the file and its commands, so that the owner allows exactly what they saw."""
        return hashlib.sha256(repr((self.lane.source, self.commands)).encode()).hexdigest()[:24]

    def _argument(self, step: Step, name: str) -> Value:
        template, kind = step.judge_arguments[name], JUDGES[step.judge or ""].parameters[name]
        if not self.can_fill(template):
            raise ValueError(f"{template} was never given; the owner can reopen that step")
        if kind in evidence.KEPT_TYPES:
            return self.facts[templates.placeholders(template)[0]]
        with values.mistakes_in(f"judge.{name}"):
            return Value(values.checked(self.fill(template), kind))

    def judge(
        self, step: Step, workdir: str, look: int, texts_of: Callable[[list[Source]], object]
    ) -> Judgment | None:
        """Judge a step. Its evidence must already be among the facts."""
        if step.judge:
            arguments = {name: self._argument(step, name) for name in step.judge_arguments}
            for name, kind in JUDGES[step.judge].parameters.items():
                if kind == evidence.PAGES:
                    arguments[name] = Value("", texts_of(evidence.sources_in(arguments[name])))
            return JUDGES[step.judge].decide(arguments | {LOOK: Value(str(look))}, workdir)
        if not any(field.name == "verdict" and field.choices for field in step.evidence):
            return None
        said = {field.name: self.facts[f"{step.name}.{field.name}"].text for field in step.evidence}
        return Judgment(said.pop("verdict"), " ".join(said.values()))

    def note_outcome(self, step: Step, judgment: Judgment) -> None:
        self.facts[f"{step.name}.outcome"] = Value(judgment.outcome)
        self.facts[f"{step.name}.summary"] = Value(judgment.summary)

    def results(self, step: Step) -> list[str]:
        """What a step supplied, and how it was judged."""
        lines = [
            evidence.describe(field, self.facts[key])
            for field in step.evidence
            if (key := f"{step.name}.{field.name}") in self.facts
        ]
        if step.judge and f"{step.name}.outcome" in self.facts:
            lines.append(self.fill(f"{{{{{step.name}.outcome}}}}: {{{{{step.name}.summary}}}}"))
        return lines

    def outline(self, step: Step, todo: Todo | None = None) -> StepOutline:
        details = [(label, text) for label, text in self._details(step) if text]
        title, description = self.line(step.text), self.fill(step.description)
        return StepOutline(step.name, title, description, todo, details)

    def _details(self, step: Step) -> Iterator[tuple[str, str]]:
        yield "for", "the owner" if step.for_owner else ""
        yield "after", ("each follow-up of " if step.each_follow_up else "") + ", ".join(step.after)
        yield "only if", "{} gives {}".format(*step.when) if step.when else ""
        yield "unless", f"{step.unless_passed} has passed a review" if step.unless_passed else ""
        yield "not by", f"whoever did {' or '.join(step.not_by)}" if step.not_by else ""
        if watch := step.monitor:
            until = f", until {watch.until}" if watch.until else ""
            target = f"{watch.provider} {self.target(watch)}"
            yield "watches", f"{target} every {self.fill(watch.every)}{until}"
        yield "gate", self.question(step)
        approved = "the working tree" if step.approves == records.TREE else step.approves
        yield "tied to", f"the hash of {approved}" if approved else ""
        yield "must fail" if step.must_fail else "check", self._command(step.check or "")
        yield "unchanged", ", ".join(step.unchanged)
        if results := self.results(step):
            yield from (("gave", line) for result in results for line in result.splitlines())
        else:
            yield "evidence", ", ".join(map(self._shown, step.evidence))
            yield "judge", step.judge or ""
        yield "redo", ", ".join(f"{name} on {outcome}" for outcome, name in step.back.items())

    def _shown(self, field: Field) -> str:
        if field.value:
            return self.fill(field.value)
        is_obvious = field.shape in ("text", field.name)
        return field.name if is_obvious else f"{field.name} ({field.shape})"
