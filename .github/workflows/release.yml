# A tag such as v1.2.0 builds, tries and publishes. A run by hand does all but publish.
name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

env:
  RUST_VERSION: "1.95"

jobs:
  source:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - name: The tag is the package's version
        if: github.ref_type == 'tag'
        run: grep -Fx "version = \"${GITHUB_REF_NAME#v}\"" Cargo.toml
      - run: rustup default "$RUST_VERSION"
      - run: cargo test --locked
      - uses: PyO3/maturin-action@v1
        with:
          command: sdist
          args: --out dist
      - uses: actions/upload-artifact@v4
        with:
          name: python-source
          path: dist

  build:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { runner: ubuntu-24.04, target: x86_64-unknown-linux-gnu }
          - { runner: ubuntu-24.04-arm, target: aarch64-unknown-linux-gnu }
          - { runner: macos-15-intel, target: x86_64-apple-darwin }
          - { runner: macos-15, target: aarch64-apple-darwin }
          - { runner: windows-2025, target: x86_64-pc-windows-msvc }
    runs-on: ${{ matrix.runner }}
    env:
      NAME: usdtune-${{ matrix.target }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - uses: PyO3/maturin-action@v1
        with:
          target: ${{ matrix.target }}
          rust-toolchain: ${{ env.RUST_VERSION }}
          manylinux: "2_28"
          args: --release --locked --strip --out dist
      - name: Try the wheel
        run: |
          python -m pip install --no-index dist/*.whl
          python -I tests/installed_wheel.py
      - name: Pack its binary, with the completions
        run: |
          mkdir -p "$NAME/completions" archives
          cp LICENSE README.md "$NAME"
          python -I -c 'import shutil, sys, usdtune; shutil.copy(usdtune.executable(), sys.argv[1])' "$NAME"
          for pair in bash:usdtune.bash zsh:_usdtune fish:usdtune.fish powershell:usdtune.ps1; do
            "$NAME/usdtune" completions "${pair%:*}" > "$NAME/completions/${pair#*:}"
          done
          if [[ $RUNNER_OS == Windows ]]; then
            python -m zipfile --create "archives/$NAME.zip" "$NAME"
          else
            tar -czf "archives/$NAME.tar.gz" "$NAME"
          fi
      - uses: actions/upload-artifact@v4
        with:
          name: python-${{ matrix.target }}
          path: dist
      - uses: actions/upload-artifact@v4
        with:
          name: archive-${{ matrix.target }}
          path: archives

  github:
    if: github.event_name == 'push'
    needs: [source, build]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          path: files
          merge-multiple: true
      - name: Publish the release
        working-directory: files
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          sha256sum -- usdtune-* > SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes -- *

  # It needs this workflow to be a trusted publisher on PyPI, and the variable PUBLISH_TO_PYPI.
  pypi:
    if: github.event_name == 'push' && vars.PUBLISH_TO_PYPI == 'true'
    needs: [source, build]
    runs-on: ubuntu-24.04
    environment: pypi
    permissions:
      id-token: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          pattern: python-*
          path: dist
          merge-multiple: true
      - uses: pypa/gh-action-pypi-publish@release/v1
