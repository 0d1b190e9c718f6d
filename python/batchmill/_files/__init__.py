"""Opening, inspecting and checking files."""
