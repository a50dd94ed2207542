"""Which files hold tests or test settings. Every completion asks, so this stays cheap to load."""

import re


def either(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns), re.MULTILINE)


TEST_FILE = either(
    r"(?:^|/)(?i:tests?|specs?|__tests__|e2e|t|testing|\w+[._-]tests?)/",
    r"(?:^|/)(?:tests?_[^/]*|tests?\.\w+)$",
    r"[._-](?:tests?|spec|unittest|cy)\.\w+$",
    r"\w(?:Tests?|Spec|IT)\.(?:java|kt|scala|groovy|cs|fs|php|swift|m|cpp)$",
    r"\.(?:bats|feature)$",
)
HOLDS_TESTS_INLINE = either(r"\.(?:rs|zig)$")

# Files that hold nothing but test settings.
SETTINGS_FILE = either(
    r"(?:^|/)(?:\.?pytest\.(?:ini|toml)|tox\.ini|noxfile\.py|\.coveragerc|\.rspec|\.nycrc[\w.]*"
    r"|(?:jest|vitest|playwright|cypress|ava|karma|wdio)\.(?:config|conf|setup|workspace)[\w.]*"
    r"|\.mocharc[\w.]*|phpunit\.xml[\w.]*|nextest\.toml|junit-platform\.properties|testng\.xml"
    r"|[\w.]*\.runsettings|(?:run[-_]?)?(?:tests?|checks?|verify|ci)\.(?:sh|bash)|run[-_]?tests?(?:\.py)?)$",
    r"^(?:(?:bin|scripts?)/)?(?:test|check|verify)$",
    # These would be imported in place of the test runner, or before it.
    r"^(?:(?:pytest|unittest)(?:/__\w+__)?|sitecustomize)\.py$",
)
MIXED_FILE = either(
    r"(?:^|/)(?:pyproject\.toml|setup\.cfg|conftest\.py|package\.json|deno\.jsonc?|composer\.json"
    r"|(?i:(?:gnu)?makefile|justfile|taskfile\.ya?ml)|Rakefile|Cargo\.toml|pom\.xml|CMakeLists\.txt"
    r"|build\.gradle(?:\.kts)?|vite\.config\.\w+|\.gitlab-ci\.yml|Jenkinsfile|[\w.]+\.csproj)$",
    r"(?:^|/)\.(?:github/workflows|circleci)/",
)


def holds_tests(path: str) -> bool:
    return bool(TEST_FILE.search(path) or HOLDS_TESTS_INLINE.search(path))


def matters(path: str) -> bool:
    """Whether a change to this file could be a finding. Others can be left out of the patch."""
    return holds_tests(path) or bool(SETTINGS_FILE.search(path) or MIXED_FILE.search(path))
