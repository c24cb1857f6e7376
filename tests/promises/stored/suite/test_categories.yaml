test_categories:
  smoke:
    test_patterns: &all ["quick_*"]
    exclude: ["*.excluded"]
    exclude_linux: ["*.not_on_linux"]
    exclude_windows: ["*.ranged"]
    labels: ["smoke", "pre-commit"]
  nightly:
    test_patterns: *all
exclude_gpu:
  exclude_gpu_host-wave64_linux:
    test_patterns: ["*.not_on_host"]
    labels: ["smoke"]
  exclude_gpu_gfx11X:
    test_patterns: ["*.listed"]
    labels: ["smoke"]
execution_settings:
  default_timeout: 900
  timeout_multiplier: 2
  category_timeouts:
    smoke: 600
