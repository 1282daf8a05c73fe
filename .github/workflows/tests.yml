name: Tests

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  everything:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    # Debian, which .ci/run is written for. On the runner's own Ubuntu, apt's chromium is a snap,
    # and the MySQL that is already there conflicts with MariaDB.
    container:
      image: python:3.14-bookworm
      # --init collects ended processes, which some tests wait for. PostgreSQL uses /dev/shm.
      options: --init --shm-size=1g
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-node@v7
        with:
          node-version: 26
      # The install tests run git here, and the folder belongs to the runner's user.
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - run: .ci/run

  # What a student runs with no server installed: each lesson, and lab a.
  lessons:
    strategy:
      fail-fast: false
      matrix:
        os: [macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version-file: .python-version
      - shell: bash  # it expands the patterns
        run: >-
          python course.py test tests/core tests/show tests/practice tests/oncall tests/install
          tests/cli/test_encodings.py lessons/*.ipynb lessons/labs/a-*.ipynb
