"""Ids that depend only on content."""

import hashlib

import numpy as np


def digest(*parts: object) -> str:
    """The same whenever the parts are. Workspaces store these ids, so the rule must stay."""
    plain = tuple(
        hashlib.sha256(np.ascontiguousarray(part).data).hexdigest()
        if isinstance(part, np.ndarray)
        else part
        for part in parts
    )
    return hashlib.sha256(repr(plain).encode()).hexdigest()[:16]
