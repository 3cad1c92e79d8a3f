"""What the panel can ask for. Each cue is a task, as the simulator is in another process."""

from enum import StrEnum, auto

GATEWAY = "demo_gateway"
FILE = "demo_file"
AFTERNOON = "demo_afternoon"


class Condition(StrEnum):
    HEALTHY = auto()
    LOSING_REPLIES = auto()
    FLAKY = auto()
    DOWN = auto()
