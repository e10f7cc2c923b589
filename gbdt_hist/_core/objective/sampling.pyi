import numpy as np

from ..common.threads import Team
from .gradients import Gradients

BUCKET_EDGES: np.ndarray

class Sample:
    def __init__(self, gradients: Gradients, team: Team) -> None: ...
    def restrict_to(self, is_eligible: np.ndarray) -> None: ...
    def count_buckets(self, gradient_factor: float, hessian_factor: float) -> np.ndarray: ...
    def draw(
        self,
        seed: int,
        flat: float = ...,
        slope: float = ...,
        low: float = ...,
        high: float = ...,
        between: float = ...,
    ) -> np.ndarray: ...
