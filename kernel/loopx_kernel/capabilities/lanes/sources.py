"""Reading the sources that a lane has saved, and trying a draft against them."""

from loopx_kernel.capabilities.lanes import files, records, store
from loopx_kernel.capabilities.lanes.plan import Plan
from loopx_kernel.capabilities.lanes.records import Source
from loopx_kernel.capabilities.lanes.research import citations, shelf
from loopx_kernel.capabilities.lanes.research.citations import Findings
from loopx_kernel.capabilities.lanes.values import sentence
from loopx_kernel.core.model import inputs
from loopx_kernel.core.model.refusals import InvalidInput, NotFound, Unproven
from loopx_kernel.core.rules import authority
from loopx_kernel.core.transaction import Operators

FETCH_AGAIN = authority.Act("fetch a lane's sources again")
_LANES_SEARCHED = 50


class Sources(Operators):
    """`lane` is a started lane's number. Without one, it is the latest that has sources."""

    def saved(self, lane: int | None = None) -> list[Source]:
        return self._plan(lane).sources

    def text_of(self, number: int, lane: int | None = None) -> str:
        """A source's saved text. It is refused if it no longer matches its hash."""
        saved = self.saved(lane)
        for source in saved:
            if source.number == number:
                return self._texts([source])[source]
        message = f"There is no source {number}: they go from 1 to {len(saved)}."
        raise NotFound("unknown_source", message, subject=str(number))

    def check(self, path: str, lane: int | None = None, *, is_live: bool = False) -> Findings:
        """Check a draft's citations against the saved pages, or with `is_live` against
        the sites.
        """
        plan, workdir = self._plan(lane), self.tx.project.workdir
        try:
            path = files.inside(workdir, path)
            texts, missed = self._fetched(plan) if is_live else (self._texts(plan.sources), [])
            findings = citations.check_file(workdir, path, texts)
        except ValueError as error:
            message = f"The draft cannot be checked: {error}."
            raise InvalidInput("invalid_draft", message, subject=path) from None
        return findings._replace(problems=[*missed, *findings.problems])

    def _fetched(self, plan: Plan) -> tuple[dict[Source, str], list[str]]:
        self.tx.require(FETCH_AGAIN)
        steps = [step for step in plan.lane.steps.values() if step.network]
        sites = [site for step in steps for site in plan.sites(step)]
        listed = " ".join(source.address for source in plan.sources)
        gathered = shelf.gather(listed, sites, plan.sources, self.tx.now)
        return gathered.texts, gathered.missed

    def _texts(self, sources: list[Source]) -> dict[Source, str]:
        try:
            return shelf.texts_of(self.db, sources)
        except ValueError as error:
            raise Unproven("source_changed", sentence(error)) from None

    def _plan(self, lane: int | None) -> Plan:
        if lane is not None:
            inputs.count(lane, "lane's number", 1)
        with self.db.reading():
            named = {"goal_id": self.tx.goal().id} if lane is None else {"id": lane}
            started = store.latest(self.db, _LANES_SEARCHED, **named)
        if plan := next((plan for plan in map(Plan.of, started) if plan.sources), None):
            return plan
        message = f"{'No lane has' if lane is None else f'Lane {lane} has no'} saved sources."
        raise NotFound("no_sources", message, records.LIST_STARTED)
