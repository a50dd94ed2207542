"""Rebuilding everything that is derived from the store."""

from loopx_kernel.capabilities import registry
from loopx_kernel.capabilities.backups import snapshots
from loopx_kernel.capabilities.health import store
from loopx_kernel.core.model.events import EventKind
from loopx_kernel.core.rules.authority import Act
from loopx_kernel.core.store import goals
from loopx_kernel.core.transaction import Operators, operator
from loopx_kernel.system import drafts, private

REPAIR = Act("repair the store", remedy="Tell the owner.")
STORE_RECOUNTED = EventKind("store_recounted")


class Health(Operators):
    def repair(self) -> None:
        """Rebuild the counts, registry.json and the ignore file.

        A damaged store is left untouched.
        """
        self._recount()
        project = self.tx.project
        registry.write(self.db, project.root)
        drafts.ignore_in_git(project.state_folder)
        private.close_to_others(project.state_folder)

    @operator
    def _recount(self) -> None:
        self.tx.require(REPAIR)
        snapshots.require_sound(self.db.path)
        if wrong := store.miscounted(self.db):
            store.recount(self.db)
            for goal in goals.every(self.db):
                self.tx.log(STORE_RECOUNTED, goal, ", ".join(wrong))
