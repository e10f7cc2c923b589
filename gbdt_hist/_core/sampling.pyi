import numpy as np

from .gradients import Gradients
from .threads import Team

GRADE_LIMITS: np.ndarray

class Sample:
    def __init__(self, gradients: Gradients, team: Team) -> None: ...
    def count_grades(self, gradient_scale: float, hessian_scale: float) -> np.ndarray: ...
    def draw(
        self,
        seed: int,
        flat: float = ...,
        slope: float = ...,
        low: float = ...,
        high: float = ...,
        between: float = ...,
    ) -> np.ndarray: ...
