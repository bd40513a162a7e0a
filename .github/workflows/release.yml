# Tests and builds the packages on each platform. It publishes nothing.
# It began as the output of `maturin generate-ci github`.
name: Release

on:
  push:
    tags: ['v*']
  workflow_dispatch:

permissions:
  contents: read

jobs:
  packages:
    runs-on: ${{ matrix.runner }}
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm, macos-15-intel, macos-latest]
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: '3.12'
      - name: Install Rust
        run: rustup default 1.95
      - name: Test
        run: cargo test --locked --workspace
      - name: Build the wheel and the archive
        run: packaging/build
      - name: Install and try them
        run: packaging/test "$(mktemp -d)"
      - uses: actions/upload-artifact@v6
        with:
          name: packages-${{ matrix.runner }}
          path: target/dist
