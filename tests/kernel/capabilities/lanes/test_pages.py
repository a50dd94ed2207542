"""Fetching a page, and reading its text. Every address here is of a server that the test starts."""

import gzip
import shutil

import pytest

from loopx_kernel.capabilities.lanes.research import pages, web
from tests.support.website import Website

WORDS = "The café’s “own” blend"
PDF = b"""%PDF-1.4
1 0 obj <</Type /Catalog /Pages 2 0 R>> endobj
2 0 obj <</Type /Pages /Kids [3 0 R] /Count 1>> endobj
3 0 obj <</Type /Page /Parent 2 0 R /MediaBox [0 0 300 100] /Contents 4 0 R
/Resources <</Font <</F <</Type /Font /Subtype /Type1 /BaseFont /Helvetica>>>>>>>> endobj
4 0 obj <</Length 47>> stream
BT /F 12 Tf 10 50 Td (Tides rise daily) Tj ET
endstream endobj
trailer <</Root 1 0 R>>
"""


def fetch(website, *page, sites=None, **settings):
    return pages.read(
        web.download(website.add("/page", *page, **settings), sites or [website.site])
    )


@pytest.mark.parametrize(
    ("body", "kind"),
    [
        (WORDS.encode(), "text/html"),
        (WORDS.encode("utf-8-sig"), "text/plain"),
        (WORDS.encode("utf-16"), "text/plain"),
        (WORDS.encode("cp1252"), "text/html; charset=ISO-8859-1"),
        (f'<meta charset="windows-1252"><p>{WORDS}'.encode("cp1252"), "text/html"),
        (f"\r\n{WORDS}\x00\x1b\r\n".encode(), "text/markdown"),
        (b"The caf&eacute;&#8217;s\n  <b>&ldquo;own&rdquo;</b> bl<i>end</i><a href='", "text/html"),
    ],
)
def test_the_same_words_are_saved_however_they_were_sent(website, body, kind):
    assert fetch(website, body, kind).text == f"{WORDS}\n"


def test_only_what_a_reader_sees_is_saved(website):
    markup = (
        "<title>Tax</title><style>p</style><!-- unseen --><![odd]><p title='unseen'>10<sup>3</sup>"
        "<svg><title>unseen</title></svg></p><table><tr><td>1</td><td>2</td></table>R&D"
    )
    assert fetch(website, markup) == ("Tax", "Tax\n10^3\n1\n2\nR&D\n")


def test_a_compressed_reply_and_an_address_in_any_script(website):
    website.add("/caf%C3%A9", gzip.compress(WORDS.encode()), Content_Encoding="gzip")
    download = web.download(f"http://{website.site}/café#menu", [website.site])
    assert pages.read(download).title == WORDS


@pytest.mark.skipif(not shutil.which("pdftotext"), reason="needs pdftotext")
def test_a_pdf(website):
    assert fetch(website, PDF, "application/octet-stream").text == "Tides rise daily\n"


def test_a_secret_on_a_page_is_masked(website, monkeypatch):
    from loopx_kernel.core.model import secrets

    monkeypatch.setenv("API_TOKEN", "tok-12345678")
    secrets.reread()
    assert fetch(website, "Use tok-12345678 here").text == "Use *** here\n"
    monkeypatch.undo()
    secrets.reread()


@pytest.mark.parametrize(
    ("page", "settings", "why"),
    [
        (("Gone",), {"status": 410}, "answered HTTP 410"),
        ((b"\x89PNG", "image/png"), {}, "it is image/png"),
        (("<title>App</title><script>draw()</script>",), {}, "holds no text"),
        (("Half",), {"Content_Length": 99}, "cut short"),
        (("Huge",), {"Content_Length": web.MAX_BYTES + 1}, "limit of 20 MB"),
        ((gzip.compress(bytes(web.MAX_BYTES + 1), 1),), {"Content_Encoding": "gzip"}, "of 20 MB"),
        (("word " * 2**19, "text/plain"), {}, "limit of 2 MB"),
        (("Words", "text/plain; charset=zip"), {}, "encoding, zip, is not known"),
        (("",), {"status": 302, "Location": "/page"}, "answered HTTP 302"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_saved_says_why(website, page, settings, why):
    with pytest.raises(ValueError, match=why):
        fetch(website, *page, **settings)


@pytest.mark.parametrize(
    ("sites", "why"),
    [(["any"], "private network"), (["127.0.0.1"], "private network"), (["x.invalid"], "among")],
)
def test_a_private_site_is_asked_nothing_unless_it_was_named_with_its_port(website, sites, why):
    with pytest.raises(ValueError, match=why):
        fetch(website, WORDS, sites=sites)
    assert website.asked == []


def test_a_redirect_is_held_to_the_same_rule(website):
    with Website() as other:
        moved = website.add("/moved", "", status=301, Location=other.ports)
        with pytest.raises(ValueError, match="private network"):
            web.download(moved, ["any", website.site])
        assert other.asked == []
        assert web.download(moved, [other.site, website.site]).address == other.ports


def test_a_name_that_turns_private_after_it_was_looked_up_is_sent_nothing(website, monkeypatch):
    answers = iter([True, False])
    monkeypatch.setattr(web, "_is_public", lambda _: next(answers))
    with pytest.raises(ValueError, match="private network"):
        web.download(website.ports, ["any"])
    assert website.asked == []


def test_no_file_is_read_and_no_password_is_sent(website, tmp_path):
    (tmp_path / "own").write_text(WORDS)
    moved = website.add("/moved", "", status=302, Location=(tmp_path / "own").as_uri())
    with pytest.raises(ValueError, match="HTTP 302"):
        web.download(moved, [website.site])
    with pytest.raises(ValueError, match="password"):
        web.download(f"http://me:pw@{website.site}/tides", [website.site])
