name: @NAME@

on:
  pull_request:
    types: [opened, synchronize, reopened, labeled, unlabeled]
  push:
    branches: [main, master]

permissions:
  contents: read

env:
  # Where pip gets hipclaim: git+URL@COMMIT, a wheel's URL, or ./PATH of a wheel in this repository.
  # Never its bare name: hipclaim is on no package index, and someone else's package could answer.
  HIPCLAIM_SOURCE: @SOURCE@

defaults:
  run:
    shell: bash # Named, it has pipefail.
    working-directory: @SUITE@

jobs:
  lane:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        arch: [host-wave64, host-wave32]
    env:
      ARCH: ${{ matrix.arch }}
    steps:
      - uses: actions/checkout@v6
        with:
          fetch-depth: 2 # A pull request's trial merge, and the base as its first parent.
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - name: Install
        working-directory: .
        run: python -m pip install "${HIPCLAIM_SOURCE:?fill it in at the top of this workflow}"
      - name: Verify
        run: hipclaim verify
      - name: Claims gained and lost
        if: ${{ github.event_name == 'pull_request' }}
        env:
          LOSS_IS_MEANT: ${{ contains(github.event.pull_request.labels.*.name, 'retracts-claims') }}
        run: |
          if [ "$LOSS_IS_MEANT" != true ]; then set -- --fail-on-loss; fi
          hipclaim diff HEAD^1 "$@" | tee -a "$GITHUB_STEP_SUMMARY"
      - name: Lane
        run: |
          # Once this target has claims, a lane to which none applies must not pass.
          if grep -rqsF --include='*support*' "\"$ARCH\"" @SIDECARS@; then set -- --require-claims; fi
          hipclaim run --device host --arch "$ARCH" "$@" --report "$RUNNER_TEMP/$ARCH.jsonl"
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v7
        with:
          name: report-${{ matrix.arch }}
          path: ${{ runner.temp }}/${{ matrix.arch }}.jsonl
