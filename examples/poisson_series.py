"""The two figures and the autoregression of Riabiz, Ardeshiri and Godsill.

Writes poisson_series_densities.png and poisson_series_xi.png, and prints the fit.
"""

import numpy as np
from matplotlib.figure import Figure
from scipy.signal import lfilter

import lepage as lp

# Figure 1: densities in S1. Each panel varies one parameter from these values.
USUAL = {"alpha": 0.5, "scale": 1, "beta": 0.5, "loc": 0.5}
VARIED = {
    ("alpha", "α"): (0.5, 1, 1.5, 2),
    ("scale", "σ"): (0.5, 1, 2, 4),
    ("beta", "β"): (-1, -0.5, 0, 0.5, 1),
    ("loc", "μ"): (-2, -1, 0.5, 2),
}
figure, x = Figure(figsize=(10, 7), layout="constrained"), np.linspace(-5, 5, 2001)
for ax, ((name, symbol), values) in zip(figure.subplots(2, 2).flat, VARIED.items(), strict=True):
    for value in values:
        law = lp.Stable(**USUAL | {name: value}, parameterization="S1")
        ax.plot(x, law.pdf(x), label=f"{symbol} = {value}")
    ax.set(xlabel="x", ylabel="density")
    ax.legend()
figure.suptitle("Stable densities. If not specified, α = 0.5, σ = 1, β = 0.5, μ = 0.5")
figure.savefig("poisson_series_densities.png")


# Figure 2: ξ, how far the standardised residual's log characteristic function is from the normal's.
def xi(s=1.0, alpha=0.5, c=1000.0):
    return lp.PoissonSeries(lp.Stable(alpha), c).xi(s)


def log10_cutoffs(alpha, s, level=0.01):
    """Where ξ is at the level. ξ is c·g(s/√c), so one curve of g serves every s."""
    u = np.geomspace(1e-3, 1e3, 400)
    ratio = xi(u, alpha, 1.0) / u**2  # ξ/s² at c = (s/u)², which rises with u
    return 2 * np.log10(s / np.exp(np.interp(np.log(level / s**2), np.log(ratio), np.log(u))))


figure = Figure(figsize=(10, 8), layout="constrained")
cutoffs, alphas, s = np.geomspace(1, 1e4), np.linspace(0.1, 1.9, 37), np.linspace(-5, 5, 201)
for place, (x, y, options) in enumerate(
    [
        (cutoffs, [xi(c=c) for c in cutoffs], {"xlabel": "c", "xscale": "log", "yscale": "log"}),
        (alphas, [xi(alpha=a) for a in alphas], {"xlabel": "α"}),
        (s, xi(s), {"xlabel": "s"}),
    ]
):
    figure.add_subplot(2, 2, place + 1, ylabel="ξ", **options).plot(x, y)
ax, s = figure.add_subplot(2, 2, 4, projection="3d", computed_zorder=False), np.linspace(1, 5, 17)
heights = np.array([log10_cutoffs(a, s) for a in alphas])
ax.plot_surface(*np.meshgrid(alphas, s, indexing="ij"), heights, color="lightgrey", alpha=0.6)
for j in (0, 4, 8, 16):
    ax.plot(alphas, np.full_like(alphas, s[j]), heights[:, j], label=f"s = {s[j]:g}")
ax.set(title="The surface ξ = 0.01, with cross sections", xlabel="α", ylabel="s", zlabel="log₁₀ c")
ax.set_box_aspect(None, zoom=0.9)
ax.legend(loc="upper left", bbox_to_anchor=(-0.25, 1))
figure.suptitle("ξ. When not stated, s = 1, α = 0.5 and c = 1000")
figure.savefig("poisson_series_xi.png")

# An AR(5) with known stable noise, by the Gibbs sampler.
noise = lp.Stable(1.2)
lags = -np.poly([0.8, 0.6 + 0.5j, 0.6 - 0.5j, -0.4 + 0.6j, -0.4 - 0.6j])[1:]
y = lfilter([1], [1, *-lags], noise.rvs(1000, rng=0))
fit = lp.autoregress(y, order=5, method="series", noise=noise, rng=0)
print(fit.summary())
print("\nTrue coefficients:", np.round(lags, 4))
