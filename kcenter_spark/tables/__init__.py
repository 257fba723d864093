"""Users' tables: finding them, reading them as Arrow batches, and writing them back with new columns."""
