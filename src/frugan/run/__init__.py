"""A training run: its folder, its loop, its scores and its report."""
