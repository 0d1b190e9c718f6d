"""Datasets: their schemas, their views, and the ways in and out of them."""
