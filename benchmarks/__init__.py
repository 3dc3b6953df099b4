"""The protocols behind the figures in docs/benchmarks.md."""
