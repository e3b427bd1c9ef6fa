"""The benchmarks: `python -m bench [WORKLOAD...]`. See docs/benchmarks.md."""
