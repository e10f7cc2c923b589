import numpy as np

MAX_COUNT: int

def split_words(text: str) -> list[str]: ...
def count_words(
    texts: list[str], vocabulary: dict[str, int], adds_words: bool
) -> tuple[tuple[np.ndarray, np.ndarray, np.ndarray], np.ndarray]: ...
