"""The kernel's doctor and ready score, given what only the application knows."""

from loopx_kernel import Refusal, Session, doctor
from loopx_kernel.capabilities.health.finding import Finding
from loopx_kernel.capabilities.reports.views import ReadyScore
from loopx_tui.hosts.doctor import findings
from loopx_tui.opening import backup_folder, open_project


def examine(directory: str) -> list[Finding]:
    """Works in any folder, whatever has become of its project."""
    try:
        project = open_project(directory)
    except Refusal as refusal:
        if refusal.code == "no_such_folder":
            raise
        return [doctor.unusable(refusal)]
    with project:
        return doctor.examine(project, backup_folder(), findings(project.root, project.workdir))


def ready_score(session: Session) -> ReadyScore:
    adapters = findings(session.project.root, session.project.workdir)
    return session.reports.ready_score(has_adapter=any(f.level == "ok" for f in adapters))
