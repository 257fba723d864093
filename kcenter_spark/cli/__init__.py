"""The command, and the frame in which each program under jobs/ runs."""

import os
import sys

# Python puts a script's folder first on the path, where jobs/select.py would hide the standard
# library's `select` from every job.
sys.path[:] = [entry for entry in sys.path if not os.path.isfile(os.path.join(entry, "select.py"))]
