"""The growth model of Lijoi, Muliere, Prünster and Taddei."""

from dataclasses import dataclass

from lepage.models.growth.economy import Economy
from lepage.models.growth.forecast import GrowthForecast, forecast
from lepage.models.growth.laws import DRAWS
from lepage.numerics.types import Seed


@dataclass(frozen=True)
class GrowthModel(Economy):
    """An economy whose innovations are the draws of a Pitman–Yor process, and sectors its blocks.

    A sector with r of the n innovations yields exp(βr/n^(1−σ)). The laws are those of the linear
    form, 1 + βr/n^(1−σ), which is close to it only while βn^σ is about 1 or less.

    Methods that take ``n`` and ``k`` start from an economy with n innovations in k sectors. They
    describe the output of the sectors that m more innovations open, with m in place of n above.
    Without them they start from nothing.

    Parameters
    ----------
    alpha, theta
        The parameters of ``PitmanYor``.
    sigma
        In (0, 1): the gains from all innovations grow as n^σ.
    beta
        Positive: the log of the growth factor.
    """

    def forecast(
        self,
        m: int,
        *,
        n: int = 0,
        k: int = 0,
        level: float = 0.95,
        draws: int = DRAWS,
        rng: Seed = None,
    ) -> GrowthForecast:
        """Output against innovations, up to ``m``: a table, notes on what to trust, and figures."""
        return forecast(self, m, *self._state(n, k), level, draws, rng)
