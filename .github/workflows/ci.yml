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
      - uses: actions/checkout@v5
      - uses: actions/setup-go@v6
        with:
          go-version: "1.26.x"
          check-latest: true # govulncheck also reports on the standard library.
          cache-dependency-path: "**/go.sum"
      - run: .ci/run
      - run: .ci/tool govulncheck ./...
