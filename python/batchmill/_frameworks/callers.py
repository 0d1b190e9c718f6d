"""Which framework is using a loader. None of them tells an iterable, so the call stack has to."""

import sys
from collections.abc import Iterator
from types import FrameType

LIGHTNING = ("lightning", "pytorch_lightning", "lightning_fabric")
_LIBRARIES = {*LIGHTNING, "accelerate", "batchmill", "multiprocessing", "torch", "transformers"}
# A class of the user's that only wraps the loader has these.
_PASSED_ON = {"__iter__", "__len__", "__next__"}


def module_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__", ""))


def library_frames() -> Iterator[FrameType]:
    """The callers, innermost first, up to the user's code: a loader that a callback or a training
    step uses is no business of the trainer's."""
    frame = sys._getframe().f_back
    while frame and (
        module_of(frame).partition(".")[0] in _LIBRARIES or frame.f_code.co_name in _PASSED_ON
    ):
        yield frame
        frame = frame.f_back
