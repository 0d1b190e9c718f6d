"""The arguments of the transforms and batchings, which run in C++."""
