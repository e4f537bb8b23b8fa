"""Made-up inputs for every analysis, within the declared types and ranges."""
