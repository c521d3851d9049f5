__version__: str
from .measures.atomic import AtomicMeasure as AtomicMeasure
from .measures.random_measures import GammaMeasure as GammaMeasure
from .measures.random_measures import GeneralizedGammaMeasure as GeneralizedGammaMeasure
from .measures.random_measures import StableMeasure as StableMeasure
