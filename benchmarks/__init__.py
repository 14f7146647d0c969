"""The benchmark: `python -m benchmarks`. docs/performance.md gives its method."""
