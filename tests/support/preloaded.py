"""Imports all that a command may need, for `forking` to copy."""

import gc
import pkgutil
from importlib import import_module

import demur.cli.main
from demur.errors import name_flags_in_messages

_LEFT_OUT = ("__main__", "migrations", "ray_data", "pydantic_ai", "exporting")
_IMPORTED_LATE = (
    *("matplotlib.backends.backend_agg", "matplotlib.backends.backend_svg", "pyarrow.parquet"),
    *("openpyxl", "scipy.stats", "sklearn.linear_model", "sklearn.metrics", "genai_prices"),
    *(f"transformers.models.{name}.modeling_{name}" for name in ("bert", "llama", "roberta")),
    *("transformers.models.auto.modeling_auto", "transformers.models.auto.tokenization_auto"),
)

# As the command does before it imports the rest.
name_flags_in_messages()
_OWN = [one.name for one in pkgutil.walk_packages(demur.__path__, "demur.")]
for name in (*_OWN, *_IMPORTED_LATE):
    if not any(part in name for part in _LEFT_OUT):
        import_module(name)
gc.freeze()
