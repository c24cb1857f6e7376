"""What the commands that read or edit claims share. It imports no command."""
