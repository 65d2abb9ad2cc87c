# Short names for the scripts in bin/, which work without just.

set positional-arguments

# Lint, then test
check: lint test

# Run git-paw from this checkout, in the current folder
[no-cd]
run *args:
    @{{ quote(justfile_directory() / "bin/git-paw") }} "$@"

# Show git-paw at work in a throwaway repository
demo:
    bin/git-paw demo

# Run the tests; arguments go to pytest
test *args:
    bin/test "$@"

# Run the tests that drive the real AI CLIs
test-agents *args:
    bin/test-agents "$@"

# Run ruff, mypy, import-linter and shellcheck
lint:
    bin/lint

# Time the built file beside its baselines
bench *args:
    bin/bench "$@"

# Build dist/git-paw
build *args:
    python3 build_zipapp.py "$@"

# Build, and copy the file into a folder on PATH
install folder=(home_directory() / ".local/bin"):
    python3 build_zipapp.py --output "$1/git-paw"

# Run all that CI runs, or the named stages
ci *stages:
    bash .ci/run "$@"
