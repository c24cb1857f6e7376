name: GPU lanes

# Never on a pull request, which may be a fork's. Only those who can write here can push, and
# the result shows on the pull request of that branch.
on:
  push:
    branches-ignore: [main] # merged.yml calls this for main.
  workflow_call:
    inputs:
      tier:
        type: string
        default: quick
      seed:
        type: string
        default: ""

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  gpu:
    if: ${{ vars.GPU_ARCHS != '' }} # A JSON list, such as ["gfx942", "sm_90"].
    runs-on: [self-hosted, linux, "${{ matrix.arch }}"]
    timeout-minutes: 120
    strategy:
      fail-fast: false
      matrix:
        arch: ${{ fromJSON(vars.GPU_ARCHS || '["none"]') }}
        engine: [HIP_ENGINE, HIP_ENGINE_DETERMINISTIC]
        shard: [1, 2]
    env:
      ENGINE: ${{ matrix.engine }}
      ARCH: ${{ matrix.arch }}
      SHARD: ${{ matrix.shard }}
      TIER: ${{ inputs.tier || 'quick' }}
      SEED: ${{ inputs.seed }}
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: ./.github/actions/install
        with:
          packages: ${{ startsWith(matrix.arch, 'sm_') && '.[nvidia]' || '.' }}
      - name: Lane
        run: |
          case "$ARCH" in sm_*) device=nvidia ;; *) device=amd ;; esac
          if grep -rqsF "\"$ARCH\"" sidecars; then set -- --require-claims; fi
          hipclaim devices --self-test --device "$device" --arch "$ARCH"
          hipclaim run --engine "$ENGINE" --device "$device" --arch "$ARCH" --tier "$TIER" \
            --shard "$SHARD/2" --solver all "$@" ${SEED:+--seed "$SEED"} \
            --report "reports/$ENGINE-$ARCH-$SHARD.jsonl" --junit "reports/$ENGINE-$ARCH-$SHARD.xml"
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v7
        with:
          name: report-${{ matrix.engine }}-${{ matrix.arch }}-${{ matrix.shard }}-seed${{ inputs.seed }}
          path: reports

  torch:
    # Its known failures need not fail on every seed. So the nightly lanes leave it out, and it
    # runs every tier here.
    if: ${{ !inputs.seed && contains(fromJSON(vars.GPU_ARCHS || '[]'), 'sm_90') }}
    runs-on: [self-hosted, linux, "${{ 'sm_90' }}"] # actionlint refuses a plain label it does not know.
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: ./.github/actions/install
        with:
          packages: .[nvidia] torch==2.11.0 # The version whose faults its configuration lists.
      - name: Lane
        run: >-
          hipclaim run --engine TORCH_ENGINE --device nvidia --arch sm_90 --tier full --require-claims
          --report reports/torch-sm_90.jsonl --junit reports/torch-sm_90.xml
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v7
        with:
          name: report-torch-sm_90
          path: reports
