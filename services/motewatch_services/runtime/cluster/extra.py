"""The packages of the `cluster` extra, which a single machine does without."""

from importlib import import_module

from motewatch.errors import Refusal


def require(*packages: str) -> None:
    """Call before importing the modules that use them."""
    for name in packages:
        try:
            import_module(name)
        except ImportError:
            raise Refusal(f"a cluster needs {name}: pip install '.[cluster]' in a clone") from None
