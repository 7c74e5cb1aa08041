"""What the engines make of an asset, for the second test suite, the demo and the benchmark."""
