"""Finding the object of another library that is calling us, where that library does not pass it."""

import inspect
import traceback
from typing import Any


def under_construction(kinds: type | tuple[type, ...]) -> Any:
    """The nearest object of these kinds whose constructor led to this call, or None."""
    for frame, _ in traceback.walk_stack(inspect.currentframe()):
        if frame.f_code.co_name == "__init__" and isinstance(frame.f_locals.get("self"), kinds):
            return frame.f_locals["self"]
    return None
