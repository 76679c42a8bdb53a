"""From a block of evidence to arrays: screening, meta-features, normalisation."""
