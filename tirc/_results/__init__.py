"""What users get: formulas, results, their printouts, pictures and files."""
