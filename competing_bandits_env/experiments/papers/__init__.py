"""Both source papers, reproduced with the public tools. Everything here needs the `studies` extra."""

from competing_bandits_env.extras import needs_extra

with needs_extra("studies"):
    import jinja2  # noqa: F401
    import nashpy  # noqa: F401
    import pandas  # noqa: F401
