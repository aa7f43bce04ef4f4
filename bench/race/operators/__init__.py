"""One-operator models of ordinary sizes, which show an operator that is slow before a model does."""
