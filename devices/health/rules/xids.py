"""What the NVIDIA driver's XID errors mean, and where each points."""

from typing import NamedTuple

HARDWARE, PROGRAM, DRIVER, UNCLEAR = "hardware", "program", "driver", "unclear"


POINTS_TO = {
    HARDWARE: "points to the hardware",
    PROGRAM: "points to the program",
    DRIVER: "points to the driver or firmware",
}


class Meaning(NamedTuple):
    points_to: str
    text: str


_MEANINGS = {
    8: Meaning(UNCLEAR, "work on the GPU stopped making progress"),
    13: Meaning(PROGRAM, "a kernel did something illegal, such as reading out of bounds"),
    31: Meaning(PROGRAM, "a program used a GPU address that is not mapped"),
    32: Meaning(HARDWARE, "commands were corrupted on their way to the GPU, often by PCIe"),
    38: Meaning(DRIVER, "the driver's firmware failed"),
    43: Meaning(PROGRAM, "a program faulted and was stopped, and the GPU carried on"),
    45: Meaning(UNCLEAR, "a program's work was cleared away, after a kill or an earlier error"),
    48: Meaning(HARDWARE, "memory had an error that ECC could not correct"),
    61: Meaning(DRIVER, "a controller inside the GPU hit a breakpoint"),
    62: Meaning(HARDWARE, "a controller inside the GPU halted"),
    63: Meaning(HARDWARE, "a bad piece of memory will be set aside at the next reset"),
    64: Meaning(HARDWARE, "a bad piece of memory could not be set aside"),
    68: Meaning(UNCLEAR, "the video decoder faulted"),
    69: Meaning(UNCLEAR, "the graphics engine was sent a command that it refused"),
    74: Meaning(HARDWARE, "an NVLink connection failed, at this GPU or at its other end"),
    79: Meaning(HARDWARE, "the GPU fell off the PCIe bus"),
    92: Meaning(HARDWARE, "ECC is correcting memory errors unusually often"),
    94: Meaning(HARDWARE, "a memory error hit one program, and was contained"),
    95: Meaning(HARDWARE, "a memory error was not contained, so every program is affected"),
    109: Meaning(UNCLEAR, "switching between programs timed out"),
    119: Meaning(DRIVER, "the GPU's system processor did not answer the driver"),
    120: Meaning(DRIVER, "the GPU's system processor failed"),
    121: Meaning(HARDWARE, "the link to the Grace CPU had errors, which were corrected"),
    140: Meaning(HARDWARE, "memory errors were too severe for the driver to recover from"),
    143: Meaning(HARDWARE, "the GPU failed to initialise"),
    154: Meaning(UNCLEAR, "the driver asks for a reset or a reboot, because of another error"),
    **dict.fromkeys(range(144, 151), Meaning(HARDWARE, "an NVLink connection had errors")),
}


def meaning_of(code: int) -> Meaning:
    return _MEANINGS.get(code, Meaning(UNCLEAR, "see NVIDIA's catalogue of XIDs"))
