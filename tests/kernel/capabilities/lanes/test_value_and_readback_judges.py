import pytest

from loopx_kernel.capabilities.lanes.judges import JUDGES
from loopx_kernel.capabilities.lanes.values import Value

DRAFT = """\
---
slug: export
---
# Export, at last

It's **fast** & [small](https://example.com/size "Size").[^1]

![A chart](chart.png)

1. Install `list<int>`
2. Café

```python
export(rows)
```
"""
PAGE = """\
<html><nav>Home</nav><h1>Export, at last</h1>
<p>It&rsquo;s <b>fast</b> &amp;
<a href="https://example.com/size">small</a>.<sup>1</sup></p><img alt="A chart">
<ol><li>Install <code>list&lt;int&gt;</code></li><li>Cafe\u0301</li></ol>
<pre><span>export</span>(rows)</pre></html>
"""


@pytest.mark.parametrize(
    ("measured", "outcome"),
    [("50", "keep"), ("49.9", "undecided"), ("10", "undecided"), ("9", "kill")],
)
def test_the_measured_result_decides_keep_or_kill(measured, outcome):
    written = {"metric": "sign-ups", "measured": measured, "success": ">= 50", "kill": "<10"}
    arguments = {name: Value(text) for name, text in written.items()}
    assert JUDGES["value"].decide(arguments, ".").outcome == outcome


def read_back(folder, page, copy="page.html"):
    (folder / "post.md").write_text(DRAFT)
    (folder / "page.html").write_text(page)
    return JUDGES["readback"].decide({"draft": Value("post.md"), "copy": Value(copy)}, str(folder))


@pytest.mark.parametrize("page", [PAGE, DRAFT, DRAFT.replace("\n", "\r\n")])
def test_a_published_page_matches_its_draft_through_the_markup(tmp_path, page):
    assert read_back(tmp_path, page).outcome == "matches"


@pytest.mark.parametrize("page", [PAGE.replace("fast", "slow"), PAGE[:200], "404 Not Found"])
def test_a_page_with_other_words_differs(tmp_path, page):
    assert read_back(tmp_path, page).outcome == "differs"


def test_the_draft_is_no_readback_of_itself(tmp_path):
    with pytest.raises(ValueError, match="the draft itself"):
        read_back(tmp_path, PAGE, copy="post.md")


def test_a_page_just_past_the_limit_is_refused(tmp_path):
    with pytest.raises(ValueError, match="limit of 10 MB"):
        read_back(tmp_path, "x" * (10 * 1024 * 1024 + 1))
