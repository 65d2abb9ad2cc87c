"""One module for each spec format, named as in `[specs] type`. Each is a `paw.specs.model.Format`."""
