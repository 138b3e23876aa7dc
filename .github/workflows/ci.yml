name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
          cache: pip
          cache-dependency-path: requirements/dev.txt
      - uses: mamba-org/setup-micromamba@v2
      - name: Install the programs that the tests drive
        run: |
          .ci/install
          printf '%s\n' "$PWD/.tools/bin" "$PWD/.tools/deploy/bin" "$PWD/.tools/emulator/bin" >>"$GITHUB_PATH"
      - name: Let bubblewrap make namespaces
        run: |
          sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
          bwrap --unshare-all --ro-bind / / true
      - run: make lint
      # The real payloads and logs are not in the repository. Without CI, the tests that need them skip.
      - run: env -u CI make test

  image:
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: docker build --tag pipeline-worker .
      - run: docker run --rm --init pipeline-worker demo
