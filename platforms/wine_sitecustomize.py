"""Makes wine's clock tick as Windows' does. Dask waits for ever to see one time twice."""

import time

_exact_time = time.time
time.time = lambda: round(_exact_time(), 3)
