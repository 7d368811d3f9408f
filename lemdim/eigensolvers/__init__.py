"""Eigensolvers for the smallest eigenvectors of a sparse alignment matrix M.

`dispatch` chooses between a dense eigensolver, `shift_invert`, `dense_cholesky` and
`chebyshev_filter`. The last three transform the spectrum of M, and pass the result to the block
Lanczos method in `lanczos`. This package imports only `lemdim.core`.
"""
