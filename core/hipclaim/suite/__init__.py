"""Reading a suite: bundles, cases, tiers and configuration. It knows nothing of `claims`."""
