"""What every estimator stands on: reading, the input contract, batches and base classes."""
