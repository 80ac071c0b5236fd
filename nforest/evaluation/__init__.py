"""How good a model is on labelled photos: measures, tables, plots and the report."""
