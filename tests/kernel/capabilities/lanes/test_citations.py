"""Quotations as people and models write them pass, and invented ones do not."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from loopx_kernel.capabilities.lanes.records import Source
from loopx_kernel.capabilities.lanes.research.citations import check

TRIAL = """The Harbour Trial
The trial’s authors found that the drug is not safe for children under twelve.
Blood pressure fell by 1.5% in the first week, and by −3 mmHg in the second.^[4] It was
well-tolerated by adults — even those over 80 — in every one of the clinics.
They can't say whether the experi-
mental dose reduces the risk of stroke in the patients' later years.
The chair called it "a modest success" at the closing meeting. R&D costs were 10^3 times lower.
The committee, which had met in Oslo on three occasions, rejected the second proposal.
The earlier compound was unsafe at any dose we tried. The ﬁnal café report is in print.
结果表明这种药物对成年人是安全的。यह दवा बच्चों के लिए सुरक्षित नहीं है।
"""
SURVEY = "A Survey of Ports\nMost ports now publish their tide tables online every morning.\n"
ONE, TWO = "https://example.org/trial", "https://example.org/Ports_(survey)"
TEXTS = {
    Source(1, ONE, ONE, "The Harbour Trial", "", 0): TRIAL,
    Source(2, TWO, TWO, "A Survey of Ports", "", 0): SURVEY,
}
REAL, INVENTED = "publish their tide tables online", "publish their tide tables secretly"


def problems(draft):
    return check(draft, TEXTS).problems


@pytest.mark.parametrize(
    "words",
    [
        "the drug is not safe for children",
        "The drug is not safe for children.",
        "The trial's authors found",
        "the drug is not\nsafe for\n  children",
        "the drug is **not** safe for _children_",
        "the drug is <em>not</em> safe",
        "the&nbsp;drug is\u00a0not safe",
        "fell by 1.5 % in the first week",
        "by -3 mmHg in the second. It was well-tolerated",
        "in the second.[4] It was",
        "by adults--even those over 80--in every",
        "by adults - even those",
        "the experimental dose reduces the risk",
        "in the patients’ later years",
        "called it 'a modest success' at the",
        'called it "a modest success" at the',
        "called it “a modest success” at the",
        'called it \\"a modest success\\" at the',
        "R&amp;D costs were 10³ times lower",
        "The final cafe\u0301 report",
        "The committee ... rejected the second proposal",
        "The committee…rejected the second proposal",
        "The committee [...] rejected the second proposal",
        "The committee . . . rejected the second proposal",
        "... rejected the second proposal…",
        "[t]he committee, which had met",
        "dose reduce[s] the risk of stroke",
        "[The drug] was well-tolerated by adults",
        "It [the drug] was well-tolerated",
        "which had met [sic] in Oslo",
        "the drug is *not* safe [emphasis added]",
        "which had met in [Oslo](https://example.org/oslo) on three occasions",
        "这种药物对成年人是安全的",
        "दवा बच्चों के लिए सुरक्षित नहीं है",
    ],
)
def test_a_true_quotation_passes_however_it_was_copied(words):
    assert check(f'They wrote: "{words}" [1].', TEXTS) == (1, [1], [])


@pytest.mark.parametrize(
    "words",
    [
        "the drug is safe for children",
        "the drug is ... safe for children",
        "the drug is [very] safe for children",
        "the drug is not safe for adults",
        "fell by 15% in the first week",
        "fell by 1,5% in the first week",
        "fell by 1.5 in the first week",
        "5% in the first week",
        "and by 3 mmHg in the second",
        "3 mmHg in the second",
        "costs were 103 times lower",
        "safe at any dose we tried",
        "tolerated by adults",
        "They can say whether",
        "of the clinics. They can",
        "rejected the second proposal ... The committee, which",
        "Blood pressure fell ... rejected the second proposal",
        "The committee ... met ... the second proposal",
        "It was [never] well-tolerated by adults",
        "It [never] was well-tolerated by adults",
        "It [supposedly, according to its makers,] was well-tolerated",
        "[the drug cures everything]",
        "[cures all known ills] was",
        "which had met [in secret] in Oslo",
        'called it "a total failure" at the',
        "the drug",
        "...",
        "这种药物对儿童是安全的",
        "दवा बच्चों के लिए सुरक्षित है",
    ],
)
def test_an_altered_quotation_fails(words):
    assert problems(f'They wrote: "{words}" [1].')


STYLES = [
    '"{}" [2]',
    "“{}”[2].",
    '"{}."[2]',
    '"{} [2]."',
    "‘{}’ [2]",
    "'{}' [2]",
    "« {} » [2]",
    "„{}“ [2]",
    "&ldquo;{}&rdquo; [2]",
    '*"{}"* ([2])',
    '"{}" \\[2\\]',
    '"{}"\n[2] is how it is put.',
    '"{}" [Source 2]',
    '"{}" (source 2)',
    '"{}" [S2]',
    '"{}" [2, p. 14]',
    '"{}"<sup>[2]</sup>',
    '"{}"<sup>2</sup>',
    '"{}"【2†source】',
    '"{}" [[2]](URL)',
    '"{}" ([the survey](URL))',
    '"{}" (<URL#tides>).',
    '["{}"](URL)',
    '"{}" [the survey][ports]\n\n[ports]: URL',
    '"{}"[^a]\n\n[^a]: A Survey of Ports, URL',
    'Tables are online.[^2]\n\n[^2]: "{}"',
    '"{}" [1]\n\n## Sources\n\n1. "A Survey of Ports". URL',
    '"{}" [7]\n\n**References**\n[7] A Survey of Ports, URL\n[8] https://example.org/trial',
    'According to [2], ports "{}".',
    '[2] says that ports "{}".',
    'Ports "{}", the survey says [2].',
    "> {} [2]",
    "> {}\n> — A Survey of Ports [2]",
    "> {}\n\n[2]",
    "> {}. — The survey [2]",
    '> "{}" [2]',
    "The survey [2] says:\n\n> {}",
    '- First.\n- Ports "{}" [2]\n- Last.',
    '| Claim | Proof |\n|---|---|\n| Online | "{}" [2] |',
    '<p class="a b c d e f">Ports <q>{}</q> <a href="URL">here</a>.</p>',
    "<blockquote><p>{}</p></blockquote> [2]",
    'A 5" pipe isn\'t the users\' fault: "{}" [2]',
]


@pytest.mark.parametrize("style", STYLES)
def test_each_style_of_citation_is_read_and_checked(style):
    style = style.replace("URL", TWO)
    assert check(style.format(REAL), TEXTS) == (1, [2], [])
    assert "is not in source 2" in problems(style.format(INVENTED))[0]


@pytest.mark.parametrize(
    ("draft", "problem"),
    [
        ("Tides are late [1].", "line 3: [1] has no quotation of 3 words or more from source 1"),
        (f'"{REAL}" [1]', "is not in source 1: it is in source 2"),
        (f'"{REAL}" [2][1]', "[1] has no quotation"),
        (f'"{REAL}" [1-2]', "from source 1 beside it"),
        (f'"{REAL}" [2], so tides are late [1].', "[1] has no quotation"),
        ("[Aside]: tides are late [1].", "[1] has no quotation"),
        (f'"{REAL}" {"[](" * 60} and [2] [1]', "[1] has no quotation"),
        (f'"{REAL}" [3]', "[3] is not a saved source"),
        (f'"{REAL}" (https://example.org/other)', "'https://example.org/other' is not a saved"),
        ("## Sources\n\n- https://example.org/other", "line 5: 'https://example.org/other' is not"),
        (f'One said "{INVENTED}".', "is quoted, and is in no saved source"),
        (f"> {INVENTED}", "is quoted, and is in no saved source"),
        (f'It is "a fraud" that they "{REAL}" [2]', "'a fraud' is not in source 2"),
        (f'"{REAL} for a fee [2]', "is not in source 2"),
        ("'of stroke in the patients' own made-up view' [1]", "after 'of stroke in the patients'"),
        ("Tides are late (Smith et al., 2020).", "names no saved source"),
        ('Late.[^x]\n\n[^x]: "The Harbour Trial", https://example.org/trial', "has no quotation"),
        (f'<!-- "{REAL}" --> Tides are late [2].', "[2] has no quotation"),
        (f'Tides are late [2].\n\n[2] "A Survey of Ports" {TWO}', "[2] has no quotation"),
    ],
)
def test_one_true_citation_excuses_no_other(draft, problem):
    (found,) = problems(f'"{REAL}" [2]\n\n{draft}')
    assert problem in found


def test_what_is_no_citation_is_left_alone():
    draft = (
        '---\ntitle: "Five words that nobody ever said"\n---\n'
        f'# The "tide" question\n\nSee `rows[1]`, `https://example.org/a`, [0, 1] in [2024].\n\n'
        '```python\nprint("five words that nobody said"[1])\n```\n\n'
        "![A chart](https://example.org/chart.png)\n\n- [x] Done in the '90s, as users' wish\n\n"
        "> [!NOTE]\n> This is what I myself think of it.\n\n"
        f'[1] says "the drug is not safe", while [2] says that ports "{REAL}".\n'
    )
    assert check(draft, TEXTS) == (2, [1, 2], [])


def test_a_draft_must_cite_something():
    assert problems("Tides are late.")[0].startswith("it cites nothing")


def test_too_many_citations_are_refused():
    with pytest.raises(ValueError, match="limit of 2,000"):
        problems("[1] " * 2_001)


@given(
    st.lists(
        st.sampled_from([*"\"“”„'‘’[]()>^.…*`\n -12", "\n\n", "<q>", "tide ", TWO]), max_size=30
    )
)
def test_no_jumble_of_marks_passes_for_a_citation(pieces):
    assert problems("".join(pieces))
