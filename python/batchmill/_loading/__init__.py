"""The loader, its options and the batches that it yields."""
