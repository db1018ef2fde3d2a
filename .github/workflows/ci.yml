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
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        node: [20, 22, 24]
    container:
      image: debian:12
      # The labs create namespaces and tap devices, and the tests' daemons need an init to reap them.
      options: --privileged --init
    steps:
      - name: Install what the checkout needs
        run: apt-get update && apt-get install -y --no-install-recommends ca-certificates git
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-node@v4
        with:
          node-version: ${{ matrix.node }}
      - name: Run every test
        run: |
          git config --global --add safe.directory "$GITHUB_WORKSPACE"
          bash .ci/run
