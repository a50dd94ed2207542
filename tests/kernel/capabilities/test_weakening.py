import subprocess

import pytest

from loopx_kernel.capabilities.weakening.findings import weakenings

KEPT = "def test_kept():\n    assert one() == 1\n"
PYTHON = f"{KEPT}\n\ndef test_leap():\n    assert is_leap(2024)\n    assert not is_leap(1900)\n"
JAVASCRIPT = (
    "describe('dates', () => {\n  it('knows leap years', () => {\n    leap(2024)\n  })\n})\n"
)
CLASS = "class TestD:\n    def test_a(self):\n        pass\n"
GO = "package d\n\nfunc TestLeap(t *testing.T) {\n\tcheck(t)\n}\n"
RUST = (
    'fn leap() {}\n\n#[test]\n#[should_panic(expected = "x")]\nfn knows_leap() {\n    leap();\n}\n'
)
JAVA = "class DateTest {\n  @Test\n  void knowsLeap() {\n    leap();\n  }\n}\n"
PACKAGE = '{\n  "scripts": {\n    "build": "tsc",\n    "test": "jest"\n  },\n  "version": "1"\n}\n'
MAKEFILE = "build:\n\tcc a.c\n\ntest: build\n\t./suite\n"
PYPROJECT = '[project]\ndependencies = [\n  "rich",\n]\n\n[tool.pytest.ini_options]\nmarkers = []\n'


@pytest.fixture
def found(folder):
    def git(*words):
        return subprocess.run(["git", *words], cwd=folder, check=True, capture_output=True).stdout

    def tree(files):
        git("rm", "-rqf", "--ignore-unmatch", ".")
        for name, text in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(text.encode())
        git("add", "-A")
        return git("write-tree").strip()

    return lambda old, new: weakenings(git("diff", "-M", tree(old), tree(new)).decode())


@pytest.mark.parametrize(
    ("path", "text", "old", "new", "kind", "words"),
    [
        ("test_d.py", PYTHON, PYTHON, KEPT, "removed", "1 test: test_leap"),
        ("tests/é d.py", PYTHON, "def test_leap", "def _test_leap", "removed", "test_leap"),
        (
            "test_d.py",
            "\ufeff" + PYTHON.replace("\n", "\r\n"),
            "def test_k",
            "# def test_k",
            "removed",
            "test_kept",
        ),
        ("test_d.py", PYTHON, "    assert not", "    # assert not", "removed", "1 assertion fewer"),
        (
            "test_d.py",
            "class D(TestCase):\n    pass\n",
            "(TestCase)",
            "",
            "removed",
            "1 test class: D",
        ),
        ("test_d.py", KEPT + CLASS, CLASS, "", "removed", "1 test and 1 test class: TestD, test_a"),
        (
            "test_d.py",
            PYTHON,
            "def test_leap",
            "@pytest.mark.skip\ndef test_leap",
            "skipped",
            "@pytest.mark.skip",
        ),
        (
            "test_d.py",
            PYTHON,
            "def test_k",
            "pytestmark = pytest.mark.xfail\ndef test_k",
            "skipped",
            "xfail",
        ),
        ("test_d.py", PYTHON, "leap():\n", "leap():\n    return\n", "skipped", "return"),
        ("test_d.py", PYTHON, "assert one() == 1", "assert True", "skipped", "assert True"),
        ("tests/__init__.py", "import os\n", "os\n", "os\nos._exit(0)\n", "skipped", "_exit"),
        ("src/d.test.ts", JAVASCRIPT, "  it(", "  // it(", "removed", "knows leap years"),
        ("src/d.spec.js", JAVASCRIPT, "it(", "it.skip(", "skipped", "it.skip("),
        ("__tests__/d.js", JAVASCRIPT, "describe(", "describe.only(", "skipped", "only"),
        ("d_test.go", GO, "TestLeap", "leap", "removed", "TestLeap"),
        ("d_test.go", GO, "\tcheck", '\tt.Skip("slow")\n\tcheck', "skipped", 't.Skip("slow")'),
        ("src/lib.rs", RUST, "#[test]\n", "", "removed", "1 test: knows_leap"),
        ("src/lib.rs", RUST, "#[test]\n", "#[test]\n#[ignore]\n", "skipped", "#[ignore]"),
        ("src/DateTest.java", JAVA, "  @Test\n", "", "removed", "1 test: knowsLeap"),
        ("src/DateTest.java", JAVA, "  @Test\n", "  @Test\n  @Disabled\n", "skipped", "@Disabled"),
        ("DateTest.kt", "@Test fun `knows leap`() {}\n", "@Test ", "", "removed", "knows leap"),
        (
            "D.Tests/D.cs",
            "[Fact]\npublic void Leap() {}\n",
            "[Fact]\n",
            "",
            "removed",
            "1 test: Leap",
        ),
        (
            "D.Tests/D.cs",
            "[Fact]\npublic void Leap() {}\n",
            "[Fact]",
            '[Fact(Skip = "x")]',
            "skipped",
            "Skip",
        ),
        ("spec/d_spec.rb", 'it "leaps" do\nend\n', "it", "xit", "skipped", "xit"),
        (
            "DateTest.php",
            "public function testLeap() {}\n",
            "testLeap",
            "leap",
            "removed",
            "testLeap",
        ),
        ("DateTests.swift", "func testLeap() {}\n", "testLeap", "leap", "removed", "testLeap"),
        ("d_test.cc", "TEST(Date, Leap) {}\n", "TEST", "//TEST", "removed", "Date, Leap"),
        ("package.json", PACKAGE, '"jest"', '"true"', "settings", '"test": "true"'),
        ("Makefile", MAKEFILE, "./suite", "-./suite", "settings", "-./suite"),
        ("pyproject.toml", PYPROJECT, "markers = []", "addopts = '--co'", "settings", "--co"),
        (
            "conftest.py",
            "import os\n",
            "os\n",
            "os\ncollect_ignore = ['a']\n",
            "settings",
            "collect_ignore",
        ),
        ("jest.config.js", "a\n", "a", "b", "settings", "now b"),
        ("scripts/check.sh", "./suite\n", "./suite", "exit 0", "settings", "exit 0"),
        (
            ".github/workflows/ci.yml",
            "steps:\n  - run: npm test\n",
            "  - run: npm test\n",
            "",
            "settings",
            "no longer",
        ),
    ],
)
def test_an_edit_that_weakens_the_tests_is_pointed_out(found, path, text, old, new, kind, words):
    [finding] = found({path: text}, {path: text.replace(old, new)})
    assert (finding.path, finding.kind) == (path, kind)
    assert words in finding.detail


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ({"test_d.py": PYTHON}, {}, "test_d.py: deleted, with 2 tests: test_kept, test_leap"),
        ({"tests/__init__.py": ""}, {}, "tests/__init__.py: deleted from the tests"),
        ({"test_d.py": PYTHON}, {"test_d.py.off": PYTHON}, "renamed from test_d.py"),
        ({"tests/d.rs": RUST}, {"old/d.rs": RUST}, "moved out of the tests"),
        ({}, {"pytest.ini": "[pytest]\naddopts = --co\n"}, "--co"),
        ({}, {"unittest.py": "print('OK')\n"}, "unittest.py: test settings"),
    ],
)
def test_so_is_a_file_that_goes_or_comes(found, old, new, words):
    [finding] = found(old, new)
    assert words in str(finding)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ({"test_d.py": KEPT}, {"test_d.py": PYTHON}),
        ({"test_d.py": PYTHON}, {"tests/test_dates.py": PYTHON}),
        ({"test_d.py": PYTHON}, {"test_d.py": KEPT, "test_e.py": PYTHON.removeprefix(KEPT)}),
        ({"test_d.py": PYTHON}, {"test_d.py": PYTHON.replace("test_leap()", "test_leap(clock)")}),
        ({"d.py": "def test_connection():\n    assert up\n"}, {}),
        (
            {"package.json": PACKAGE},
            {"package.json": PACKAGE.replace('"jest"', '"jest",\n    "lint": "eslint"')},
        ),
        (
            {"Makefile": MAKEFILE},
            {"Makefile": MAKEFILE.replace("a.c", "b.c") + "\nclean:\n\trm a\n"},
        ),
        ({"pyproject.toml": PYPROJECT}, {"pyproject.toml": PYPROJECT.replace("rich", "pytest")}),
        ({}, {"tests/conftest.py": "@pytest.fixture\ndef clock():\n    return 1\n"}),
        ({"src/main.rs": "fn main() {}\n"}, {}),
        ({}, {"notes.md": "diff --git a/test_a.py b/test_a.py\ndeleted file mode 100644\n"}),
    ],
)
def test_ordinary_work_is_not(found, old, new):
    assert found(old, new) == []
