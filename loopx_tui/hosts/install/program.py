"""How a host should call us."""

import os
import shutil
import sys
import sysconfig


def loopx_program() -> str:
    """Plain `loopx` if a host started from any shell would find it, and otherwise its full path.

    The plain name is better, since the files can then be committed and shared.
    """
    script = os.path.join(sysconfig.get_path("scripts"), "loopx")
    found = shutil.which("loopx")
    if not os.path.exists(script):
        return "loopx"
    # A virtual environment's own folder is on PATH only while it is activated.
    is_activated = found == script and sys.prefix != sys.base_prefix
    return "loopx" if found and os.path.samefile(found, script) and not is_activated else script
