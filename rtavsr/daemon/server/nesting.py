"""Clients' JSON, refused by its depth before a parser can run out of stack on it."""

import re
from itertools import accumulate

from rtavsr.daemon.server import limits
from rtavsr.errors import RtavsrError

_STRING_OR_BRACKET = re.compile(r'"(?:[^"\\]|\\.)*+"?|[][{}]', re.S)
_STEPS = {"[": 1, "{": 1, "]": -1, "}": -1}


def check_nesting(text: str) -> None:
    depths = accumulate(_STEPS.get(token, 0) for token in _STRING_OR_BRACKET.findall(text))
    if max(depths, default=0) > limits.JSON_DEPTH:
        raise RtavsrError(f"JSON is nested over {limits.JSON_DEPTH} deep")
