"""The Gaussian weights of a stable law's Poisson series, and the moments of its residual.

With unit-rate Poisson arrivals Γ and weights W ~ N(mean, sd²), the centred sum of W·Γ^(−1/α) is
stable. Given the arrivals below a cutoff, and with a normal law for the rest, the standard S0
variable is normal with

    mean = weight_mean · ΣΓ^(−1/α) + centre,     variance = weight_sd² · ΣΓ^(−2/α) + residual_var.

``series_terms`` gives the four constants. Every function here takes floats, and runs in Python
and in kernels alike. Throughout, δ = 1 − α.
"""

import math

from lepage.numerics.compile import subroutine

# Past this mean/sd a weight has one sign to double precision, and the asymptotic series of
# E|W|^α reaches e^(−40) before it diverges.
ONE_SIGNED = 9.0
EPSILON = 2.0**-53


@subroutine
def _log1p_over(delta: float, x: float) -> float:
    """log(1 + δx)/δ."""
    return x if delta == 0 else math.log1p(delta * x) / delta


@subroutine
def _lgamma_over(h: float) -> float:
    """log Γ(1 − h)/h, whose Taylor coefficients are Euler's constant and ζ(k)/k."""
    if abs(h) > 0.01:
        return math.lgamma(1 - h) / h
    high = 0.2705808084277845 + h * (0.207385551028674 + h * (0.1695571769974 + h * 0.1440498968))
    return 0.5772156649015329 + h * (0.8224670334241132 + h * (0.4006856343865314 + h * high))


@subroutine
def _moments(alpha: float, mean: float, sd: float) -> tuple[float, float]:
    """log E|W|^α, and the excess e in E[|W|^α sgn W] = mean · Γ(1+α) · exp(δe)."""
    delta = 1 - alpha
    if abs(mean) > ONE_SIGNED * sd:
        x = (sd / mean) ** 2
        term = total = -alpha * x / 2  # E(W/mean)^α = 1 + δ·total
        for k in range(1, 40):
            term *= (alpha - 2 * k) * (alpha - 2 * k - 1) * x / (2 * k + 2)
            total += term
        slope = _log1p_over(delta, total) - math.log(abs(mean))
        excess = slope - _log1p_over(delta, -1.0) - _lgamma_over(delta)
        return math.log(abs(mean)) + delta * slope, excess
    # Kummer's transformation makes both hypergeometric series Poisson mixtures, free of
    # cancellation. The signed one is 1 + δ·signed.
    z = (mean / sd) ** 2 / 2
    poisson = even = math.exp(-z)
    rising, gap, signed, k = 1.0, 0.0, 0.0, 0
    while k < z or poisson * rising > EPSILON / 8:
        rising *= 1 + alpha / (2 * k + 1)
        gap -= (1 + delta * gap) / (2 * k + 3)
        k += 1
        poisson *= z / k
        even += poisson * rising
        signed += poisson * gap
    log_width = math.log(sd) + math.log(2) / 2
    log_absolute = alpha * log_width + math.log(math.gamma((1 + alpha) / 2) * even / math.pi**0.5)
    excess = math.log(2) - log_width + _log1p_over(delta, signed) - _lgamma_over(delta / 2) / 2
    return log_absolute, excess


@subroutine
def log_tail_constant(alpha: float) -> float:
    """log C, where scale^α = E|W|^α / C and P(|X| > x) ~ C·(scale/x)^α."""
    sine = math.sin(math.pi / 2 * min(alpha, 2 - alpha))
    return math.log(2 / math.pi * math.gamma(alpha) * sine)


@subroutine
def stable_from_weights(alpha: float, mean: float, sd: float) -> tuple[float, float]:
    """β and the scale of the series with weights N(mean, sd²)."""
    log_absolute, excess = _moments(alpha, mean, sd)
    scale = math.exp((log_absolute - log_tail_constant(alpha)) / alpha)
    if abs(mean) > ONE_SIGNED * sd:
        return math.copysign(1.0, mean), scale
    beta = mean * math.gamma(1 + alpha) * math.exp((1 - alpha) * excess - log_absolute)
    return max(-1.0, min(1.0, beta)), scale


@subroutine
def weights_from_stable(alpha: float, beta: float) -> tuple[float, float]:
    """The mean and standard deviation of the weights that give this β and scale 1."""
    mean, sd = 1.0, 0.0
    if abs(beta) < 1:
        # β is concave in mean/sd, with slope under 2: secants climb to the root from below.
        mean, sd, step, reached = 0.0, 1.0, abs(beta) / 2, 0.0
        while step > EPSILON * mean and mean + step < ONE_SIGNED:
            mean += step
            before, reached = reached, stable_from_weights(alpha, mean, sd)[0]
            if reached <= before:
                break
            step *= (abs(beta) - reached) / (reached - before)
    scale = stable_from_weights(alpha, mean, sd)[1]
    return math.copysign(mean, beta) / scale, sd / scale


@subroutine
def power_integral(power: float, low: float, high: float) -> float:
    """∫ Γ^(−power) dΓ from ``low`` > 0 to ``high``, which may be infinite.

    With power = k/α and times E W^k, this is the k-th cumulant of the terms in that range.
    """
    rise, span = 1 - power, math.log(high / low)
    return span if rise == 0 else low**rise * math.expm1(rise * span) / rise


@subroutine
def residual_mean(alpha: float, mean: float, cutoff: float) -> float:
    """The mean of the terms past the cutoff, with the whole centring of the series."""
    if alpha == 1:
        return -mean * math.log(cutoff)
    return mean * alpha / (1 - alpha) * cutoff ** (1 - 1 / alpha)


@subroutine
def residual_var(alpha: float, mean: float, sd: float, cutoff: float) -> float:
    """The variance of the terms past the cutoff."""
    return (mean**2 + sd**2) * alpha / (2 - alpha) * cutoff ** (1 - 2 / alpha)


@subroutine
def centre(alpha: float, mean: float, sd: float, cutoff: float) -> float:
    """The residual's mean less the S0 location of the series.

    Both have a pole at α = 1. Their ratio is exp(δ·slope), with a slope that is smooth there.
    """
    delta = 1 - alpha
    log_absolute, excess = _moments(alpha, mean, sd)
    level = excess + (log_absolute - log_tail_constant(alpha)) / alpha
    level += (_lgamma_over(delta / 2) - _lgamma_over(-delta / 2)) / 2  # log(x/sin x)/δ, x = πδ/2
    slope = level + math.log(cutoff) / alpha
    gap = -slope if delta == 0 else math.expm1(-delta * slope) / delta
    return mean * alpha * math.exp(delta * level) * gap


@subroutine
def series_terms(alpha: float, beta: float, cutoff: float) -> tuple[float, float, float, float]:
    """(weight_mean, weight_sd, centre, residual_var) of the standard S0 law.

    All are continuous in α. At α = 2 the weights vanish and the residual is the whole law.
    """
    if alpha == 2:
        return 0.0, 0.0, 0.0, 2.0
    mean, sd = weights_from_stable(alpha, beta)
    return mean, sd, centre(alpha, mean, sd, cutoff), residual_var(alpha, mean, sd, cutoff)
