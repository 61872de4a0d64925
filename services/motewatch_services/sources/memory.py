"""What an adapter remembers about each node, within a bound."""

from collections import OrderedDict
from collections.abc import Hashable
from typing import Generic, TypeVar

from motewatch.messages import limits

Value = TypeVar("Value")


class Memory(Generic[Value]):
    """Forgets what was written longest ago. It keeps keys' hashes, so a long key costs nothing."""

    def __init__(self, capacity: int = limits.LINKS) -> None:
        self._capacity = capacity
        self._values: OrderedDict[int, Value] = OrderedDict()

    def get(self, key: Hashable) -> Value | None:
        return self._values.get(hash(key))

    def put(self, key: Hashable, value: Value) -> None:
        self._values[hash(key)] = value
        self._values.move_to_end(hash(key))
        if len(self._values) > self._capacity:
            self._values.popitem(last=False)

    def next_to_go(self) -> Value | None:
        """What one more key would push out."""
        return next(iter(self._values.values())) if len(self._values) == self._capacity else None
