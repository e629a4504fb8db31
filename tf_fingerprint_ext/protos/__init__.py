"""Code generated from the top-level `protos/` folder by `make generate`."""
