"""One module for each job. A driver takes an open dataset and frozen options, and returns a value."""
