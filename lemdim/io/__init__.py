"""Read data files into tables, and write embeddings.

`reader_dispatch.read_table` is the entry point. It selects a reader, which returns a `RawTable`.
`input_table.build_input_table` then assigns a role to each column and validates the rows.
"""
