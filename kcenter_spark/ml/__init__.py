"""pyspark.ml estimators and models over the same drivers as the jobs."""
