"""Metrics and the block operations built on them. Nothing here imports pyspark."""
