"""Thousands of pelts traded by the Hudson's Bay Company, as tabulated by Howard (2009)."""

from tirc import dynamics

hare = [30, 47.2, 70.2, 77.4, 36.3, 20.6, 18.1, 21.4, 22, 25.4, 27.1]
hare += [40.3, 57, 76.6, 52.3, 19.5, 11.2, 7.6, 14.6, 16.2, 24.7]
lynx = [4, 6.1, 9.8, 35.2, 59.4, 41.7, 19, 13, 8.3, 9.1, 7.4]
lynx += [8, 12.3, 19.5, 45.7, 51.1, 29.7, 15.8, 9.7, 10.1, 8.6]
pelts = {"year": range(1900, 1921), "hare": hare, "lynx": lynx}

equations = "hare' = a*hare - b*hare*lynx; lynx' = c*hare*lynx - d*lynx"
system = dynamics.fit(equations, pelts, time="year")
print(f"{system:.2}")
system.plot(pelts).savefig("lynx.png")
