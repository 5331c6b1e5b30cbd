"""What users get: formulas that know their columns, results, pictures and files."""
