"""One module for each kind of model, and one table: a tree in, an immutable model out."""
