"""Prints each speed target beside what this machine does. Arguments name the modules to run."""

import importlib
import sys
from pathlib import Path

names = sorted(path.stem for path in Path(__file__).parent.glob("[a-z]*.py") if path.stem != "kit")
if unknown := set(sys.argv[1:]) - set(names):
    sys.exit(f"no benchmark named {min(unknown)}; there are: {', '.join(names)}")
missed = 0
print(f"{'WORK':<58} {'MEASURED':<22} {'BASELINE':<18} TARGET")
for name in sys.argv[1:] or names:
    for row in importlib.import_module(f"tests.bench.{name}").rows():
        missed += not row.met
        verdict = "met" if row.met else "MISSED"
        print(f"{row.work:<58} {row.measured:<22} {row.baseline:<18} {row.target:<12} {verdict}", flush=True)
sys.exit(1 if missed else 0)
