"""Beetles killed by carbon disulphide, from Bliss (1935). The dose is in mg/L."""

import numpy as np

import tirc

X = {"dose": 10 ** np.array([1.6907, 1.7242, 1.7552, 1.7842, 1.8113, 1.8369, 1.861, 1.8839])}
exposed = [59, 60, 62, 56, 63, 59, 62, 60]
killed = [6, 13, 18, 28, 52, 53, 61, 60]

law = tirc.fit("log_logit(dose)", X, killed, loss="binomial", trials=exposed)
dose, low, high = np.ravel(law.solve(0.9))
print(f"{dose:.1f} mg/L, from {low:.1f} to {high:.1f}")
law.plot(X, killed).savefig("beetles.png")
