"""Search strategies. Each takes an `Evaluator` and returns a `Choice`."""
