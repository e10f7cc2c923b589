import numpy as np

from ..common.threads import Team

MAX_COUNT: int

def split_words(text: str) -> list[str]: ...
def count_words(
    texts: list[str], vocabulary: dict[str, int], adds_words: bool, team: Team
) -> tuple[tuple[np.ndarray, np.ndarray, np.ndarray], np.ndarray]: ...
