name: Nightly

on:
  schedule:
    - cron: "23 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

concurrency: nightly

defaults:
  run:
    shell: bash

jobs:
  lanes:
    strategy:
      fail-fast: false
      matrix:
        round: [1, 2]
    uses: ./.github/workflows/lanes.yml
    with:
      seed: ${{ github.run_number }}${{ matrix.round }}

  gpu:
    strategy:
      fail-fast: false
      matrix:
        round: [1, 2]
    uses: ./.github/workflows/gpu.yml
    with:
      tier: full
      seed: ${{ github.run_number }}${{ matrix.round }}

  changes:
    needs: [lanes, gpu]
    if: ${{ !cancelled() }} # A case that fails vetoes its own claim, and no other.
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: ./.github/actions/install
      - uses: actions/download-artifact@v8
        with:
          pattern: report-*
          path: reports
      - name: Render what is merged, then harvest
        run: |
          mkdir changes
          hipclaim render
          echo 'The overview of the claims that are on main.' > changes/overview.md
          hipclaim harvest reports --min-runs 2 --write
          hipclaim verify
          hipclaim diff HEAD | tee changes/claims.md
      - name: Make a patch of each
        run: |
          git add sidecars SUPPORT_MATRIX_OVERVIEW.md
          git diff --cached -- sidecars > changes/claims.patch
          git diff --cached -- SUPPORT_MATRIX_OVERVIEW.md > changes/overview.patch
      - uses: actions/upload-artifact@v7
        with:
          name: changes
          path: changes

  # The only job that may write. It installs nothing, and runs none of the project's code.
  propose:
    needs: changes
    if: ${{ !cancelled() && needs.changes.result == 'success' && github.ref == 'refs/heads/main' }}
    runs-on: ubuntu-24.04
    timeout-minutes: 5
    permissions:
      contents: write
      pull-requests: write
    strategy:
      fail-fast: false
      matrix:
        include:
          - { change: claims, title: Add the claims that passed in the nightly lanes }
          - { change: overview, title: Refresh the support matrix overview }
    steps:
      - uses: actions/checkout@v6
      - uses: actions/download-artifact@v8
        with:
          name: changes
          path: changes
      - name: Open or update the pull request
        env:
          CHANGE: ${{ matrix.change }}
          TITLE: ${{ matrix.title }}
          GH_TOKEN: ${{ github.token }}
        run: |
          if [ ! -s "changes/$CHANGE.patch" ]; then exit 0; fi
          branch="nightly/$CHANGE"
          git switch --create "$branch"
          git apply --index "changes/$CHANGE.patch"
          git -c user.name='github-actions[bot]' \
            -c user.email='41898282+github-actions[bot]@users.noreply.github.com' commit -m "$TITLE"
          git push --force origin "$branch"
          number=$(gh pr list --head "$branch" --json number,isCrossRepository \
            --jq 'map(select(.isCrossRepository | not))[0].number // empty')
          if [ -n "$number" ]; then
            gh pr edit "$number" --body-file "changes/$CHANGE.md"
          else
            gh pr create --base main --head "$branch" --title "$TITLE" --body-file "changes/$CHANGE.md"
          fi
