"""Points as an RDD of blocks, and the passes over them that the algorithms share."""
