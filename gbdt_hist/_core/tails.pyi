import numpy as np

from .predict import Trees

MAX_REPLAYED: int

class Tails:
    def __init__(self, trees: Trees, steps: np.ndarray, divided: np.ndarray) -> None: ...
