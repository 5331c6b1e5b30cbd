"""The Nile's yearly flow at Aswan, from Cobb (1978), as in statsmodels (public domain)."""

from statsmodels.datasets import nile

import tirc

flows = nile.load_pandas().data

law = tirc.fit("before + change*step(year - when)", flows, flows["volume"])
print(law.estimate("when"), law.estimate("change"), sep="\n")
law.plot(flows, flows["volume"]).savefig("nile.png")
