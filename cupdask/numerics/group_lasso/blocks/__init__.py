"""The work on each block of rows: its storage, and the sums that the solver asks of it."""
