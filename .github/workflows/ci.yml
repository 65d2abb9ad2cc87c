name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  lint:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      - run: bin/lint

  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest]
        python: ["3.11", "3.14"]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0 # the tests of upgrading run the last release
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      - run: bin/test
      - run: python3 build_zipapp.py
      - run: PATH="$PWD/dist:$PATH" git paw selftest

  build:
    strategy:
      matrix:
        target: [linux-x86_64, linux-aarch64, macos-x86_64, macos-arm64]
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: python3 build_zipapp.py --target ${{ matrix.target }}
      - uses: actions/upload-artifact@v4
        with:
          name: git-paw-${{ matrix.target }}
          path: dist/git-paw
          if-no-files-found: error
