from .gradients import Gradients
from .sampling import Sample
from .threads import Team

class Quantizer:
    def __init__(
        self, gradients: Gradients, sample: Sample | None, packing: dict, team: Team
    ) -> None: ...
    def quantize(
        self, gradient_step: float, hessian_step: float, stochastic: bool, seed: int
    ) -> None: ...

def bound_sums(gradients: Gradients, sample: Sample | None, team: Team) -> tuple[float, float]: ...
