name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v7
        with:
          fetch-depth: 0 # .ci/api needs the commit of the last release.
      - uses: actions/setup-go@v7
        with:
          go-version: "1.26.x"
          check-latest: true # govulncheck also reports on the standard library.
          cache-dependency-path: "**/go.sum"
      - run: .ci/run
      - run: .ci/tool govulncheck ./...
      - run: .ci/tool govulncheck -C examples/service ./...
      - run: .ci/tool govulncheck -C internal/testing/pgtest -test ./...
