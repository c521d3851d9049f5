__version__: str
from .measures.atomic import AtomicMeasure as AtomicMeasure
from .measures.random_measures import GammaMeasure as GammaMeasure
from .measures.random_measures import GeneralizedGammaMeasure as GeneralizedGammaMeasure
from .measures.random_measures import StableMeasure as StableMeasure
from .measures.tempered import PositiveTemperedStable as PositiveTemperedStable
from .partitions.pitman_yor import DirichletProcess as DirichletProcess
from .partitions.pitman_yor import PitmanYor as PitmanYor
from .partitions.stirling import log_generalized_factorial as log_generalized_factorial
from .partitions.stirling import log_stirling as log_stirling
from .io.series import take_series as take_series
from .io.tables import read_table as read_table
from .models.many import fit_many as fit_many
from .models.mixture.base import NormalInverseWishart as NormalInverseWishart
from .models.mixture.fit import fit_mixture as fit_mixture
from .models.mixture.result import MixtureFit as MixtureFit
from .measures.mittag_leffler import GeneralizedMittagLeffler as GeneralizedMittagLeffler
