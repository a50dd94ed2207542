"""The part of the user's Claude Code settings that a run keeps: prohibitions and sign-in."""

import json
import os
import re
from pathlib import Path
from typing import Any

_SIGN_IN = (
    *("apiKeyHelper", "awsAuthRefresh", "awsCredentialExport", "gcpAuthRefresh"),
    *("proxyAuthHelper", "forceLoginMethod", "forceLoginOrgUUID", "forceLoginGatewayUrl"),
    "modelOverrides",
)
# Those that choose a provider, sign in to it or reach it. Others could undo the run's own.
_PROVIDER_VARIABLE = re.compile(
    r"(?:ANTHROPIC|AWS|AZURE|GOOGLE|GCLOUD|CLOUDSDK|CLOUD_ML|VERTEX)_\w+|(?i:(?:https?|all|no)_proxy)"
    r"|CLAUDE_CODE_(?:USE_\w+|SKIP_\w+_AUTH|OAUTH_\w+|CLIENT_\w+|API_KEY_\w+|CERT_STORE)"
    r"|CLAUDE_CODE_DISABLE_EXPERIMENTAL_BETAS|NODE_EXTRA_CA_CERTS|API_TIMEOUT_MS"
)
_PROJECT_FILES = (".claude/settings.json", ".claude/settings.local.json")


def carried_over(workspace: str, root: str) -> dict[str, Any]:
    """Sign-in comes from the user's file alone: a project's could run a command unconfined."""
    home = os.path.abspath(os.environ.get("CLAUDE_CONFIG_DIR") or os.path.expanduser("~/.claude"))
    own = _read(Path(home, "settings.json"))
    sources = [(own, home)]
    # A linked worktree lacks the untracked local file of the project's main folder.
    for folder in dict.fromkeys((workspace, *map(str, _up_to_repository(workspace)), root)):
        anchor = folder if Path(workspace).is_relative_to(folder) else workspace
        sources += [(_read(Path(folder, name)), anchor) for name in _PROJECT_FILES]
    deny, hidden = [], []
    for settings, anchor in sources:
        permissions = _part(settings, "permissions")
        # Nobody is there to be asked, and Bash is allowed, so a rule to ask must deny.
        deny += [_anchored(r, anchor) for k in ("deny", "ask") for r in _texts(permissions, k)]
        for path in _texts(_part(_part(settings, "sandbox"), "filesystem"), "denyRead"):
            hidden.append(os.path.join(anchor, os.path.expanduser(path)))
    env = {k: str(v) for k, v in _part(own, "env").items() if _PROVIDER_VARIABLE.fullmatch(k)}
    return {key: own[key] for key in _SIGN_IN if key in own} | {
        "env": env,
        "permissions": {"deny": list(dict.fromkeys(deny))},
        "sandbox": {"filesystem": {"denyRead": hidden}},
    }


def pattern_for(path: str) -> str:
    """An absolute path, as a permission rule spells it."""
    return "/" + re.sub(r"[][*?\\]", r"\\\g<0>", path)


def _anchored(rule: str, folder: str) -> str:
    """One leading slash means "beside this settings file", which would now be ours."""
    return re.sub(r"^(Read|Edit)\((?=/[^/])", lambda start: start[0] + pattern_for(folder), rule)


def _up_to_repository(workspace: str) -> list[Path]:
    folders = (Path(workspace), *Path(workspace).parents)
    return [folder for folder in folders if (folder / ".git").exists()][:1]


def _read(path: Path) -> dict[str, Any]:
    """A file that cannot be read stops the run, rather than let it go on without the rules."""
    try:
        return dict(json.loads(path.read_text("utf-8-sig").strip() or "{}"))
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except (ValueError, TypeError) as error:
        raise OSError(f"{path} is not a valid settings file: {error}") from None


def _part(settings: dict[str, Any], key: str) -> dict[str, Any]:
    part = settings.get(key)
    return part if isinstance(part, dict) else {}


def _texts(settings: dict[str, Any], key: str) -> list[str]:
    listed = settings.get(key)
    return [text for text in listed if isinstance(text, str)] if isinstance(listed, list) else []
