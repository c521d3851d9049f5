"""The fall in the Nile's yearly flow at Aswan, 1871–1970, found as one jump of a local level.

The series is in the public domain, and comes with statsmodels. Writes nile.png.
"""

from statsmodels.datasets import nile

import lepage as lp

flow = nile.load_pandas().data.astype({"year": int}).set_index("year")["volume"]

fit = lp.fit_state_space(flow, "local-level", observation_noise="normal", rng=0)
print(fit.summary())
fit.plot().savefig("nile.png")

year = fit.states.jump_probability.idxmax()
normal = lp.StateSpace.local_level(state_noise=38.0, observation_noise=123.0).smooth(flow)
print(f"\nThe level's change in {year}")
for name, states in {"stable noise": fit.states, "normal noise": normal}.items():
    print(f"  with {name}: {states.state_median.diff()[year]:.0f}")
