"""Claims, results, and the verdicts that join them. It may import all but `authoring`."""
