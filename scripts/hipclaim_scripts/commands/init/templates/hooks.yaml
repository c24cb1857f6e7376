# These run the hipclaim that is on your PATH.
repos:
  - repo: local
    hooks:
      - id: verify-support-claims
        name: Verify bundles and support claims
        entry: hipclaim verify
        args: [@SUITE_FLAG@]
        language: system
        pass_filenames: false
        always_run: true
      - id: render-support-matrix-overview
        name: Render the support matrix overview, and discard it
        entry: hipclaim render --output -
        args: [@SUITE_FLAG@]
        language: system
        pass_filenames: false
        always_run: true
