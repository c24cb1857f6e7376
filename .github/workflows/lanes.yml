name: Lanes without a GPU

on:
  pull_request:
  workflow_call:
    inputs:
      seed:
        type: string
        default: ""

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  host:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        engine: [HIP_ENGINE, HIP_ENGINE_DETERMINISTIC]
        arch: [host-wave64, host-wave32]
        include:
          - { engine: HIP_ENGINE, arch: host-gfx942 }
          - { engine: HIP_ENGINE, arch: host-gfx1100 }
          - { engine: HIP_ENGINE, arch: host-gfx1201 }
    env:
      ENGINE: ${{ matrix.engine }}
      ARCH: ${{ matrix.arch }}
      SEED: ${{ inputs.seed }}
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: ./.github/actions/install
      - if: ${{ startsWith(matrix.arch, 'host-gfx') }}
        run: hipclaim setup
      - name: Lane
        run: |
          hipclaim run --engine "$ENGINE" --device host --arch "$ARCH" --solver all --require-claims \
            ${SEED:+--seed "$SEED"} \
            --report "reports/$ENGINE-$ARCH.jsonl" --junit "reports/$ENGINE-$ARCH.xml"
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v7
        with:
          name: report-${{ matrix.engine }}-${{ matrix.arch }}-seed${{ inputs.seed }}
          path: reports

  torch:
    if: ${{ !inputs.seed }} # Its known failures need not fail on every seed.
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    env:
      # PyTorch's faults vary with the CPU. Hosted runners' CPUs vary too, but all have AVX2.
      ATEN_CPU_CAPABILITY: avx2
      # No 16-bit arithmetic. Without VNNI, which PyTorch counts on if the CPU has it, int8 saturates.
      ONEDNN_MAX_CPU_ISA: AVX512_CORE_VNNI
      MKL_ENABLE_INSTRUCTIONS: AVX2
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: ./.github/actions/install
        with:
          packages: . torch==2.13.0
      - name: Lane
        run: >-
          hipclaim run --engine TORCH_ENGINE --device host --arch host-wave64 --require-claims
          --report reports/torch.jsonl --junit reports/torch.xml
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v7
        with:
          name: report-torch
          path: reports

  offline:
    if: ${{ !inputs.seed }} # No seed changes a build.
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    strategy:
      fail-fast: false
      matrix:
        # Not gfx950, for which the compiler that `make rocm` installs cannot build.
        arch: [gfx908, gfx90a, gfx942, gfx1030, gfx1100, gfx1101, gfx1102, gfx1150, gfx1151, gfx1200, gfx1201]
    env:
      ARCH: ${{ matrix.arch }}
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: ./.github/actions/install
      - run: PATH="$PATH:$CONDA/condabin" make rocm
      - name: Lane
        run: |
          if grep -rqsF "\"$ARCH\"" sidecars; then set -- --require-claims; fi
          hipclaim run --engine HIP_ENGINE --device offline --arch "$ARCH" --solver all "$@" \
            --report "reports/offline-$ARCH.jsonl" --junit "reports/offline-$ARCH.xml"
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v7
        with:
          name: report-offline-${{ matrix.arch }}
          path: reports
