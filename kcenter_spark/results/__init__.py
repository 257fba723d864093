"""What a job returns, and the one place where it is stored and loaded."""
