name: package

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  checks:
    runs-on: ubuntu-24.04
    container: node:20-bookworm
    steps:
      - uses: actions/checkout@v4
      - run: git config --global --add safe.directory '*'
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - run: bash .ci/run

  prebuild:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { platform: linux, arch: x64, runner: ubuntu-24.04 }
          - { platform: linux, arch: arm64, runner: ubuntu-24.04-arm }
          - { platform: darwin, arch: x64, runner: macos-15-intel }
          - { platform: darwin, arch: arm64, runner: macos-15 }
          - { platform: win32, arch: x64, runner: windows-2022 }
    runs-on: ${{ matrix.runner }}
    env:
      # Otherwise the binary would need a macOS as new as the runner's.
      MACOSX_DEPLOYMENT_TARGET: "11.0"
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: 20
      - if: matrix.platform == 'linux'
        uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - if: matrix.platform == 'win32'
        uses: ilammy/msvc-dev-cmd@v1
      - if: matrix.arch == 'x64'
        uses: ilammy/setup-nasm@v1
      - run: npm ci --ignore-scripts
      - run: npm run prebuild -- ${{ matrix.arch }}
      # With no build/ folder, the tests load the binary that will ship.
      - run: npm run build:lib
      - run: node test/install/main-job.mjs
      # The other tests send POSIX signals and use POSIX permissions.
      - if: matrix.platform == 'win32'
        run: npx vitest run test/native test/codes test/coder test/format test/stripe
      - if: matrix.platform != 'win32'
        run: npx vitest run
      - uses: actions/upload-artifact@v4
        with:
          name: prebuild-${{ matrix.platform }}-${{ matrix.arch }}
          path: prebuilds

  assemble:
    needs: [checks, prebuild]
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: 20
      - uses: actions/download-artifact@v4
        with:
          pattern: prebuild-*
          merge-multiple: true
          path: prebuilds
      - run: npm ci --ignore-scripts
      - run: npm pack
      - name: Check that all five binaries are in
        run: test "$(tar -tzf shardsmith-*.tgz | grep -c '\.node$')" = 5
      - uses: actions/upload-artifact@v4
        with:
          name: package
          path: shardsmith-*.tgz
