name: Part 1

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version-file: .python-version
      # Part 1 by name, because later labs need Linux programs. Bash expands the patterns.
      - shell: bash
        run: >-
          python course.py test tests/core tests/show tests/practice tests/install
          lessons/welcome.ipynb lessons/0[0-6]-*.ipynb lessons/labs/a-*.ipynb
