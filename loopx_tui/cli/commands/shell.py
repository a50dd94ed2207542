"""Shell completion, written out from the table of commands so that Tab starts no Python."""

from collections.abc import Iterator

from loopx_tui.cli import output, table
from loopx_tui.cli.call import Call
from loopx_tui.cli.command import command, option
from loopx_tui.cli.parsing import COMMON_OPTIONS


def _continuations() -> dict[str, list[str]]:
    """For the command words typed so far, what may come next. The longest come first."""
    following: dict[str, list[str]] = {}
    for section in table.by_section().values():
        for each in section:
            words = each.name.split()
            for length, word in enumerate(words):
                following.setdefault(" ".join(words[:length]), []).append(word)
            for flags, settings in (*each.options, *COMMON_OPTIONS):
                offered = flags if flags[0].startswith("-") else settings.get("choices", ())
                following.setdefault(each.name, []).extend(offered)
    order = sorted(following, key=len, reverse=True)
    return {typed: list(dict.fromkeys(following[typed])) for typed in order}


def _bash() -> Iterator[str]:
    yield '_loopx() {\n  local offered\n  case "${COMP_WORDS[*]:1:COMP_CWORD-1} " in'
    for typed, words in _continuations().items():
        pattern = f'"{typed} "*' if typed else "*"
        yield f'    {pattern}) offered="{" ".join(words)}" ;;'
    yield '  esac\n  COMPREPLY=($(compgen -W "$offered" -- "${COMP_WORDS[COMP_CWORD]}"))\n}'
    yield "complete -o default -F _loopx loopx"


def _zsh() -> Iterator[str]:
    yield '_loopx() {\n  case "${words[2,CURRENT-1]} " in'
    for typed, words in _continuations().items():
        pattern = f'"{typed} "*' if typed else "*"
        yield f"    {pattern}) compadd -- {' '.join(words)} || _files ;;"
    yield "  esac\n}\ncompdef _loopx loopx"


def _fish() -> Iterator[str]:
    yield "function __loopx_offer\n  switch \"$(commandline -opc | string join ' ') \""
    for typed, words in _continuations().items():
        yield f"    case '{f'*loopx {typed} *' if typed else '*'}'"
        yield f"      printf '%s\\n' {' '.join(words)}"
    yield "  end\nend\ncomplete -c loopx -f -a '(__loopx_offer)'"
    yield "complete -c loopx -F -n '__fish_seen_subcommand_from import run restore'"


_SHELLS = {"bash": _bash, "zsh": _zsh, "fish": _fish}


@command(
    "completion",
    "Print the completion script for a shell",
    "loopx completion bash > ~/.loopx-completion.bash",
    option("shell", "SHELL", "bash, zsh or fish", choices=tuple(_SHELLS)),
)
def completion(call: Call) -> int:
    """Source the script from your shell's start-up file, and write it again after an upgrade."""
    output.print_lines(_SHELLS[call.args.shell]())
    return 0
