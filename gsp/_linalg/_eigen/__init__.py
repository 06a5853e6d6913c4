"""Eigenpairs of sparse symmetric matrices."""
