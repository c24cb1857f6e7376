"""What a lane writes and says: its report, JUnit XML, GitHub's extras and the summary."""
