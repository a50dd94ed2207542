"""The kernel's doctor and ready score, given what only the application knows."""

from loopx_kernel import Project, Refusal, Session, doctor
from loopx_kernel.backups import Backups
from loopx_kernel.model.finding import Finding
from loopx_kernel.views.reports import ReadyScore
from loopx_tui.backups import backup_folder
from loopx_tui.hosts import doctor as hosts


def examine(directory: str) -> list[Finding]:
    """Works in any folder, whatever has become of its project."""
    try:
        project = Project.open(directory, backup_folder=backup_folder)
    except Refusal as refusal:
        if refusal.code == "no_such_folder":
            raise
        finding = doctor.unusable(refusal)
        if refusal.code == "not_connected" and Backups.of(directory, backup_folder()).every():
            remedy = f"It has backups: run `loopx restore`. Otherwise: {finding.remedy}"
            finding = finding._replace(remedy=remedy)
        return [finding]
    with project:
        return doctor.examine(project, backup_folder(), hosts.findings(project.root))


def ready_score(session: Session) -> ReadyScore:
    adapters = hosts.findings(session.project.root)
    return session.reports.ready_score(has_adapter=any(f.level == "ok" for f in adapters))
