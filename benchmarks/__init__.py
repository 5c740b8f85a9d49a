"""Speed and quality beside the peers. Run `python -m benchmarks [topic ...]`."""
