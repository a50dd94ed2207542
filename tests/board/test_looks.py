"""The main screens against their snapshots, which `make screenshots` renews."""

import time

import pytest
from textual.color import Color

from loopx_styles.themes import THEMES
from tests.screenshots import SCENES, SHOTS, take
from tests.support.state import Clock


@pytest.fixture(scope="module")
def scenes(tmp_path_factory):
    made = {name: (tmp_path_factory.mktemp(name).resolve() / "ledger", Clock()) for name in SCENES}
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "UTC")
        time.tzset()
        for name, (folder, clock) in made.items():
            patch.setenv("HOME", str(folder.parent))
            SCENES[name](folder, clock)
        yield made
    time.tzset()


@pytest.mark.parametrize(
    "shot", [shot for shot in SHOTS if shot.has_snapshot], ids=lambda shot: shot.name
)
async def test_the_screen_matches_its_snapshot(shot, scenes, monkeypatch):
    scene = scenes[shot.scene]
    monkeypatch.setenv("HOME", str(scene[0].parent))
    text, _ = await take(shot, *scene)
    assert text == shot.snapshot.read_text(encoding="utf-8")


def luminance(colour):
    linear = [
        part / 12.92 if part <= 0.04045 else ((part + 0.055) / 1.055) ** 2.4
        for part in Color.parse(colour).normalized
    ]
    return 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2]


@pytest.mark.parametrize("theme", THEMES, ids=lambda theme: theme.name)
def test_every_tone_of_text_has_enough_contrast_on_every_surface(theme):
    tones = {name.removeprefix("tone-"): luminance(c) for name, c in theme.variables.items()}
    surfaces = [tones.pop(name) for name in ("ground", "card", "cursor")]
    del tones["rule"]
    for name, ink in tones.items():
        for surface in surfaces:
            assert (max(ink, surface) + 0.05) / (min(ink, surface) + 0.05) >= 4.5, name
