"""How a command that works through its data in chunks has its memory allocated."""

import os


def reuse() -> None:
    """Each chunk needs the buffers that the last one freed, so keep them at hand.

    Returning them to the system and faulting them in again would take a tenth of a long run.
    """
    # Polars reads this for its allocator when it is imported.
    os.environ.setdefault("_RJEM_MALLOC_CONF", "dirty_decay_ms:10000,oversize_threshold:0")
    # glibc keeps freed blocks up to the size of the largest so far, if that is under 32 MiB.
    bytes(30 * 2**20)
