"""How tests, skips and test settings look in the usual languages."""

from loopx_kernel.capabilities.weakening.paths import either

# The runners of these languages find a test file only by its name.
FOUND_BY_NAME = either(
    r"(?:^|/)test[^/]*\.py$",
    r"_(?:test|spec)\.(?:py|go|rb|exs|dart)$",
    r"\.(?:test|spec)\.[cm]?[jt]sx?$",
    r"Tests?\.(?:java|php)$",
)
_TITLE = r"""\s*\(?\s*(?:"([^"\n]+)"|'([^'\n]+)'|`([^`\n]+)`)"""
_CLASS = r"^[ \t]*class +(Test\w*|\w+(?=\([\w., ]*TestCase))"
TEST_CLASS = either(_CLASS)
# Each pattern starts its line, so a commented-out test counts as removed. Its group is the name.
TEST = either(
    r"^[ \t]*(?:async +)?def +(test\w*)",
    _CLASS,
    r"^[ \t]*(?:(?:public|async|override) +)*(?:func|function|void) +"
    r"(?:\([^)\n]*\) *)?((?:[Tt]est|Fuzz)\w*)",
    r"^[ \t]*(?:[xf]?it|x?test|specify|scenario|testWidgets|Deno\.test|t\.Run"
    rf"|@test|TEST_CASE)(?:\.\w+)*{_TITLE}",
    r"^[ \t]*(?:TEST|TEST_[FP]|TYPED_TEST|BOOST_AUTO_TEST_CASE)\(([\w, ]+)\)",
    r"^[ \t]*Scenario(?: Outline)?: *(.+)",
    r"^[ \t]*(?:#\[(?:\w+::)?(?:rs)?test\b|@(?:Parameterized)?Test\b"
    r"|\[(?:Fact|Theory|Test|TestMethod)\b|#\[Test\b)"
    r"(?s:.{0,600}?)\b(?:fn|fun|function|def|void|Task) +(\w+|`[^`\n]+`)",
)
SKIP = either(
    r"^[ \t]*(?:@|pytestmark\b.*|.*marks=)(?:\w+\.)*(?:skip\w*|xfail|expectedFailure)\b",
    r"\b(?:pytest\.(?:skip|xfail|exit)|skipTest|SkipTest|markTestSkipped|XCTSkip\w*|GTEST_SKIP)\b",
    r"^[ \t]*(?:__test__ *= *False|def load_tests\b)",
    r"\b(?:it|test|describe|context|suite|this)\.(?:skip\w*|only|todo|fixme|failing)\b",
    r"^[ \t]*(?:x(?:it|test|describe|context)|f(?:it|describe))[ (]",
    r"^[ \t]*(?:skip|pending)(?:$| +[\"']|\()|\bskip: *(?:true|[\"'])|@(?:module)?tag :skip",
    r"\b[tb]\.Skip(?:f|Now)?\(|^//go:build ignore|^// \+build ignore",
    r"#\[ignore\b|#!?\[cfg\((?:any\(\)|false)\)\]",
    r"@(?:Disabled|Ignore)\b|\[Ignore\b|\bSkip *= *\"|\bDISABLED_\w|\benabled *= *false",
    r"\b(?:sys\.exit|os\._exit|process\.exit|os\.Exit)\(0?\)",
    r"^[ \t]*assert(?: +True|True\((?i:true)\)|!\(true\));?[ \t]*$|^[ \t]*assert .* or True\b",
    r"^[ \t]*(?:def test|func Test|it\(|test\().*\n[ \t]*return;?[ \t]*$",
)
ASSERTION = either(
    r"^(?![ \t]*(?:#|//))[^\n]{0,200}?"
    r"(?:\b[Aa]ssert\w*[ (.!]|\bexpect[ (]|\b(?:EXPECT|ASSERT)_\w+\(|\bXCTAssert|\bpytest\.raises\b"
    r"|\bt\.(?:Error|Fatal)f?\(|\brequire\.\w+\(|\b(?:REQUIRE|CHECK)\(|\.should\b)"
)

# A line that is a test setting, wherever it is in a file with other settings.
SETTING = either(
    r"\b(?:addopts|testpaths|norecursedirs|python_(?:files|classes|functions)|fail.under|xfail_strict)\b",
    r"\b(?:collect_ignore\w*|def pytest_\w+|pytest\.(?:skip|exit|mark\.skip)"
    r"|(?:sys\.|os\._)exit)\b",
    r"\"(?:pre|post)?(?:test|check)(?::[\w:-]+)?\" *:",
    r"\b(?:test(?:Match|Regex|PathIgnorePatterns)|passWithNoTests|coverageThreshold)\b",
    r"\b(?:skipTests|maven\.test|testFailureIgnore|ignoreFailures|add_test|enable_testing"
    r"|IsTestProject)\b",
    r"^\s*(?:autotests|doctest|harness|test) *= *false|\bcontinue-on-error\b|\ballow_failure\b",
    r"^[ \t]+(?:- +)?(?:run: +)?[-@]?(?:[\w./$()-]+ +){0,4}"
    r"(?:pytest|unittest|jest|vitest|rspec|ctest|tox|test)(?: +[^=:]|$)",
)
# A heading under which every line is a test setting.
TEST_SECTION = either(
    r"^\[(?:tool[.:])?(?:pytest|coverage|tox)\b|^\[\[test\]\]",
    r"^\s*\"?(?:tests?|check|jest|mocha)(?:-\w+)?\"? *(?::(?! *\")|\{)",
)
