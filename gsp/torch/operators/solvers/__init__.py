"""Placeholder."""

apply_filter = denoise = inpaint = regularize = NotImplemented
