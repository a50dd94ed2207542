import re
import shlex
import tomllib
from pathlib import Path

PAGE = (Path(__file__).parents[4] / "docs/monitors.md").read_text()


def documented(name):
    return re.search(rf"<!-- file: loopx-disk/{name} -->\n```\w+\n(.*?)```", PAGE, re.DOTALL)[1]


def test_the_manuals_provider_works_once_installed(project, loopx, tmp_path):
    # What pip would write, without the download of a build backend.
    site, package = tmp_path / "site", tomllib.loads(documented("pyproject.toml"))["project"]
    metadata = site / "loopx_disk-1.0.dist-info"
    metadata.mkdir(parents=True)
    (site / "loopx_disk.py").write_text(documented("loopx_disk.py"))
    (metadata / "METADATA").write_text(f"Name: {package['name']}\n")
    ((group, entries),) = package["entry-points"].items()
    (metadata / "entry_points.txt").write_text(f"[{group}]\ndisk = {entries['disk']}\n")

    command = shlex.split(re.search(r"^loopx (.* --provider disk .*)", PAGE, re.MULTILINE)[1])
    assert loopx.json(*command, code=1)["error_code"] == "invalid_choice"
    assert "% full" in loopx.json(*command, env={"PYTHONPATH": str(site)})["seen"]
