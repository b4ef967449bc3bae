"""Files of format 1, rewritten as they are read into what format 2 would hold.

Format 1 kept its front end's settings and its search's costs in the code. They are the defaults of
`FrontEnd` and of the parts of `Calibration`, which therefore never change.
"""

from typing import Any

from rtavsr.model.calibration import Judge
from rtavsr.model.flatten import Tensors, flatten

RENAMED = {
    "typical_voice": "front_end.typical_voice",
    "calibration.stream_weights": "calibration.weighing.coefficients",
}
# They weighed measures that are no longer taken.
REGRESSIONS = ("calibration.command", "calibration.word")


def converted(
    tensors: Tensors, values: dict[str, Any], judge: Judge
) -> tuple[Tensors, dict[str, Any]]:
    judge_tensors, judge_values = flatten(judge, "calibration.judge")
    kept = {RENAMED.get(n, n): tensor for n, tensor in tensors.items() if n not in REGRESSIONS}
    return kept | judge_tensors, values | judge_values
