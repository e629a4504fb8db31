"""One package for each kind of model, and the table that lists them."""
