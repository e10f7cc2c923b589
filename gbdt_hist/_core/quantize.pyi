from .gradients import Gradients
from .threads import Team

class Quantizer:
    def __init__(self, gradients: Gradients, packing: dict, team: Team) -> None: ...
    def quantize(
        self, gradient_step: float, hessian_step: float, stochastic: bool, seed: int
    ) -> None: ...

def bound_sums(gradients: Gradients, team: Team) -> tuple[float, float]: ...
