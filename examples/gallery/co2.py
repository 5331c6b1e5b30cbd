"""CO₂ at Mauna Loa in ppm, from Keeling and Whorf (2004), as in statsmodels (public domain)."""

from statsmodels.datasets import co2

import tirc

ppm = co2.load_pandas().data["co2"]["1990":].resample("MS").mean()
X = {"years": (ppm.index.year - 1990 + (ppm.index.month - 0.5) / 12).to_numpy()}

result = tirc.evolve(X, ppm, max_size=30, seed=0)
print(f"{result.best:.4}")
result.best.plot(X, ppm).savefig("co2.png")
