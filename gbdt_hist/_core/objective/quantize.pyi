from ..common.threads import Team
from .gradients import Gradients

class Quantizer:
    def __init__(self, gradients: Gradients, packing: dict, team: Team) -> None: ...
    def quantize(
        self, gradient_scale: float, hessian_scale: float, stochastic: bool, seed: int
    ) -> None: ...

def bound_sums(gradients: Gradients, team: Team) -> tuple[float, float]: ...
