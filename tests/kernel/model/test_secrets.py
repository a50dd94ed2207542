from base64 import b64encode
from urllib.parse import quote

import pytest

from loopx_kernel.core.model import secrets

TOKEN = "FAKE/tok+9f8e7d=6c5b4a"


def in_base64(text):
    return b64encode(text.encode()).decode()


@pytest.mark.parametrize("name", ["API_TOKEN", "GOOGLE_CREDS", "db_password", "SSH_KEY"])
@pytest.mark.parametrize(
    ("printed", "telltale"),
    [
        (f"with {TOKEN}.", "9f8e7d"),
        (TOKEN.replace("tok", "\x1b[01;31m\x1b[Ktok\x1b[m\x1b[K"), "9f8e7d"),
        (f"?key={quote(TOKEN, safe='')}", "9f8e7d"),
        *((in_base64(user + TOKEN), in_base64(user + TOKEN)[12:24]) for user in ("", "a:", "abc:")),
    ],
)
def test_a_secret_is_masked_in_the_forms_that_programs_print(monkeypatch, name, printed, telltale):
    monkeypatch.setenv(name, TOKEN)
    assert telltale in printed
    assert telltale not in secrets.mask_output(printed)


def test_what_is_no_secret_is_left_as_it_is(monkeypatch, tmp_path):
    variables = {"MAX_TOKENS": "100000", "KEY_FILE": "keys.json", "AUTH": str(tmp_path)}
    for name, value in (variables | {"API_TOKEN": TOKEN}).items():
        monkeypatch.setenv(name, value)
    printed = f"\x1b[32m{' '.join(variables.values())}\x1b[0m"
    assert secrets.mask_output(printed) == printed


def test_a_plain_word_is_masked_in_output_but_not_in_what_people_write(monkeypatch):
    monkeypatch.setenv("DATABASE_URL", "pg://app:postgres@localhost/app")
    secrets.reread()
    assert secrets.mask_output("password postgres") == "password ***"
    assert secrets.mask_prose("Move to postgres") == "Move to postgres"
