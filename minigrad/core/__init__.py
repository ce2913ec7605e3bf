"""The tensor, the graph and the backward walk. Read `variable`, `graph` and `backward`, in that order."""
