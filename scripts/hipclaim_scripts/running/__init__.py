"""What the commands that load an engine share. It imports no command."""
