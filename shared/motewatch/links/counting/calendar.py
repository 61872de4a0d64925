"""Replacing times that come from a clock which was never set, or was set wildly wrong.

Such clocks give 1970, 1980, 2000 or 2106. A packet whose time is years from the site's gets the
site's time instead, as if it had been stamped on arrival.
"""

import numpy as np

from motewatch.stream.compiling import jit
from motewatch.stream.records import Record

YEAR = 365.25 * 86_400
ERA = 5 * YEAR
"""No frame is this late, and no file of one network jumps this far."""
EARLIEST_DATE, LATEST_DATE = 31 * YEAR, 125 * YEAR
"""From 2001 to 2095. A time outside these is an uptime or an error, and never outvotes a date."""
MOST_VOTES = 256
"""After this many more packets from another era than from its own, the site moves to that era."""


class Calendar(Record):
    time: float = np.nan
    """The last time that was believed."""
    votes: int
    """By how many packets its era leads."""


@jit(inline=True)
def believed(calendar: Calendar, time: float, fits_counter: bool) -> float:
    """The packet's own time, or the site's in its place."""
    if fits_counter or abs(time - calendar.time) <= ERA:
        calendar.votes = min(calendar.votes + 1, MOST_VOTES)
    elif _is_date(time) and not _is_date(calendar.time):
        calendar.votes = MOST_VOTES
    elif calendar.votes > 0:
        calendar.votes -= 1
        return calendar.time
    calendar.time = time
    return time


@jit(inline=True)
def _is_date(time: float) -> bool:
    return EARLIEST_DATE < time < LATEST_DATE
