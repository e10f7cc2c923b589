from enum import IntEnum

class LevelRule(IntEnum):
    PLAIN = 0
    SMALL = 1
    MANY = 2
    UNPROVEN = 3
