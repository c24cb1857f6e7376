
  page:
    needs: lane
    # Never for a pull request. After a failed lane too: that is what the page is there to show.
    if: >-
      !cancelled() && github.event_name == 'push'
      && github.ref_name == github.event.repository.default_branch
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - name: Install
        working-directory: .
        run: python -m pip install "${HIPCLAIM_SOURCE:?fill it in at the top of this workflow}"
      - uses: actions/download-artifact@v8
        with:
          pattern: report-*
          path: ${{ runner.temp }}/reports
      - name: Render
        run: hipclaim render --html "$RUNNER_TEMP/site/index.html" --reports "$RUNNER_TEMP/reports"
      - uses: actions/upload-pages-artifact@v5
        with:
          path: ${{ runner.temp }}/site

  # The only job that can write, and it runs none of this repository's code.
  publish:
    needs: page
    if: ${{ !cancelled() && needs.page.result == 'success' }}
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    permissions:
      pages: write
      id-token: write
    concurrency: github-pages
    environment:
      name: github-pages
      url: ${{ steps.deploy.outputs.page_url }}
    steps:
      - id: deploy
        uses: actions/deploy-pages@v5
