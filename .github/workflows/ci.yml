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
      - uses: actions/checkout@v4
        with:
          # The compatibility tests build release 0.1.0 from the history.
          fetch-depth: 0
      - uses: actions/setup-node@v4
        with:
          node-version: 20
          cache: npm
      # Otherwise the tests would start their many servers in the runner's Docker.
      - run: sudo apt-get update && sudo apt-get install -y redis-server
      - run: .ci/run
