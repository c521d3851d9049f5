"""Table 1 and Propositions 1 and 2 of Lijoi, Muliere, Prünster and Taddei.

Prints the table and each regime's limit, and writes growth_paper.png: simulated output over its
rate of growth, against the limit law.
"""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import lepage as lp

SIZES = [2, 10, 50, 100]
INNOVATIONS = 10**12
ECONOMIES = {"Proposition 1": {"n": 0, "k": 0}, "Proposition 2": {"n": 10, "k": 4}}

odds = {alpha: lp.PitmanYor(alpha, 1).reinforcement(SIZES) for alpha in (0, 0.25, 0.5, 0.75)}
print("The odds of joining a block of size r, against a singleton")
print(pd.DataFrame(odds, pd.Index(SIZES, name="r")).rename_axis(columns="alpha").round(2), "\n")

figure = Figure(figsize=(11, 6), layout="constrained")
for row, (name, economy) in zip(figure.subplots(2, 3), ECONOMIES.items(), strict=True):
    for ax, sigma in zip(row, (0.25, 0.5, 0.75), strict=True):
        model = lp.GrowthModel(alpha=0.5, theta=1, sigma=sigma, beta=1)
        law, limit = model.new_output(INNOVATIONS, **economy), model.new_limit(**economy)
        print(f"{name}, {model.regime}: CV {law.cv():.4f}, in the limit {limit.cv():.4f}")
        scaled = law.rvs(4000, rng=1) / INNOVATIONS**model.exponent
        x = np.linspace(0, 1.1 * scaled.max(), 120)
        ax.hist(scaled, x[::3], density=True, color="lightgrey", label="1e12 innovations")
        if model.is_self_averaging(**economy):
            ax.axvline(limit.mean(), label="limit")
        else:
            ax.plot(x, limit.pdf(x), label="limit")
        ax.set(title=f"{name}: {model.regime}", xlabel=f"output / innovations^{model.exponent}")
figure.axes[0].legend()
figure.savefig("growth_paper.png")

print("\nPoisson output with mean 4n is self-averaging")
print(lp.cv_curve(lambda n, size, rng: rng.poisson(4 * n, size), [1, 100, 10_000], rng=1))
