"""How a formula is weighed: its likelihood, its price under the prior, and its risks."""
