name: CI
on:
  push:
    branches: [main]
  pull_request:
permissions:
  contents: read
jobs:
  ci:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    container:
      image: mambaorg/micromamba:debian12-slim
      options: --user root --init  # The tests expect orphaned processes to be reaped.
    steps:
      - run: |
          apt-get update -qq
          apt-get install -y -qq git python3-venv
          git config --system safe.directory '*'
      - uses: actions/checkout@v7
        with: {fetch-depth: 0, persist-credentials: false}
      - run: .ci/run
