"""Benchmarks beside other libraries. Run one as `python -m benchmarks.fit --help`."""
