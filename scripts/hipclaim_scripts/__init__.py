"""The `hipclaim` command. It may import the core and the runner."""
