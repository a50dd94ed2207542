"""Runs benchmarks by name, against the installed package: python -P run.py [NAME...]"""

import importlib
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent


def main():
    # Last on the path, so that it supplies the tests and never the package under test.
    sys.path.append(str(HERE.parents[1]))
    every = sorted(path.stem.removeprefix("bench_") for path in HERE.glob("bench_*.py"))
    names, sys.argv[1:] = sys.argv[1:] or [name for name in every if name != "peers"], []
    for name in names:
        importlib.import_module(f"tests.benchmarks.bench_{name}").main()


if __name__ == "__main__":
    main()
