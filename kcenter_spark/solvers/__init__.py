"""What the single reducer runs on collected rows. Nothing here imports pyspark."""
