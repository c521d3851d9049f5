"""The two figures and the autoregression of Riabiz, Ardeshiri and Godsill.

Writes poisson_series_densities.png and poisson_series_xi.png, and prints the fit.
"""

import numpy as np
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure
from scipy.signal import lfilter

import lepage as lp

# Stable densities, by α and by β.
figure = Figure(figsize=(10, 3.6), layout="constrained")
left, right = figure.subplots(1, 2, sharey=True)
x = np.linspace(-5, 5, 1001)
for alpha in (0.5, 1.0, 1.5, 2.0):
    left.plot(x, lp.Stable(alpha).pdf(x), label=f"α = {alpha}")
for beta in (0.0, 0.5, 0.75, 1.0):
    right.plot(x, lp.Stable(0.5, beta, parameterization="S1").pdf(x), label=f"β = {beta}")
left.set(title="β = 0", xlabel="x", ylabel="density")
right.set(title="α = 0.5, S1", xlabel="x")
left.legend()
right.legend()
figure.savefig("poisson_series_densities.png")

# ξ is how far the standardised residual's log characteristic function is from the normal one.
alphas, cutoffs = np.linspace(0.1, 1.95, 30), np.geomspace(1, 1000, 25)
figure = Figure(figsize=(11, 3.6), layout="constrained")
frequencies = 1, 2, 5
xi = np.array(
    [[lp.PoissonSeries(lp.Stable(a), c).xi(frequencies) for c in cutoffs] for a in alphas]
)
axes = figure.subplots(1, 3, sharey=True)
for ax, s, values in zip(axes, frequencies, np.moveaxis(xi, 2, 0), strict=True):
    mesh = ax.pcolormesh(cutoffs, alphas, values, norm=LogNorm(1e-6, 10), shading="gouraud")
    ax.clabel(ax.contour(cutoffs, alphas, values, [0.01], colors="white"), fmt="ξ = %g")
    ax.set(title=f"s = {s}", xlabel="cutoff c", xscale="log")
axes[0].set_ylabel("α")
figure.colorbar(mesh, ax=axes, label="ξ")
figure.savefig("poisson_series_xi.png")

# An AR(5) with known stable noise, by the Gibbs sampler.
noise = lp.Stable(1.2)
lags = -np.poly([0.8, 0.6 + 0.5j, 0.6 - 0.5j, -0.4 + 0.6j, -0.4 - 0.6j])[1:]
y = lfilter([1], [1, *-lags], noise.rvs(1000, rng=0))
fit = lp.autoregress(y, order=5, method="series", noise=noise, rng=0)
print(fit.summary())
print("\nTrue coefficients:", np.round(lags, 4))
