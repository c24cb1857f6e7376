"""What an engine sees and gives: targets, plans and solvers. It imports no `suite` or `claims`."""
