name: Tests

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
  tests:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
        # The oldest that is supported, and the newest for which every dependency has wheels.
        python: ["3.11", "3.14"]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
          cache: pip
      - name: Install Qt's system packages
        if: runner.os == 'Linux'
        run: sudo python3 -B -c "import start, sys; sys.exit(not start.install_system_packages())"
      - name: Give Windows a software OpenGL
        if: runner.os == 'Windows'
        uses: pyvista/setup-headless-display-action@v4
      - name: Run the tests and every other check
        if: runner.os == 'Linux' && matrix.python == '3.11'
        run: .ci/run
      - name: Run the tests
        if: runner.os != 'Linux' || matrix.python != '3.11'
        run: python start.py test
