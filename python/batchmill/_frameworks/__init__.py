"""What torch, JAX and Lightning ask of a loader. None of them is imported before it is used."""
