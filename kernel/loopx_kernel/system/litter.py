"""What the system, editors and tools leave in a working tree, which is no part of anyone's work."""

import re
from fnmatch import translate

CACHE_TAG = "CACHEDIR.TAG"
"""Marks its folder as a cache, by a convention that many tools follow."""

_SYSTEMS = (
    *(".DS_Store", "._*", ".localized", "Icon\r", ".directory", ".nfs????*", ".fuse_hidden*"),
    *("[Tt]humbs.db", "ehthumbs.db", "[Dd]esktop.ini", "*:Zone.Identifier"),
)
_EDITORS = (
    *("*~", ".*.sw[a-p]", "*.sw[op]", ".sw[a-p]", "4913", ".netrwhist", "#*#", ".#*"),
    *("*.kate-swp", "*___jb_???___", ".goutputstream-*", ".subl*.tmp", ".~lock.*#", "~$*"),
)
_TOOLS = frozenset(
    {
        *("__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis", ".tox"),
        *(".nox", ".venv", "htmlcov", ".ipynb_checkpoints", ".eslintcache", ".stylelintcache"),
        *(".cache", ".parcel-cache", ".sass-cache", ".turbo", ".gradle", ".idea", ".vs"),
        *(".AppleDouble", ".Spotlight-V100", ".Trashes", ".fseventsd", "$RECYCLE.BIN"),
    }
)
_TOOLS_ENDINGS = (".bak", ".tsbuildinfo")
_is_droppings = re.compile("|".join(map(translate, (*_SYSTEMS, *_EDITORS)))).match


def is_litter(path: str, *, is_tracked: bool = False) -> bool:
    """Whether the file is litter. A cache that git tracks is not, but a `.DS_Store` always is."""
    parts = path.split("/")
    if _is_droppings(parts[-1]):
        return True
    return not is_tracked and (path.endswith(_TOOLS_ENDINGS) or not _TOOLS.isdisjoint(parts))
