"""The state of a site, as the records that kernels update in place.

A *stream* is one frame counter: a sender's, or a link's where each destination has its own. Its
frames are numbered without wraps or restarts. `now`, `seen` and `patience` are seconds on the
site's elapsed clock, less the time that we were blind; each `time` is a sender's own.
"""

from motewatch.links import forecast, history
from motewatch.stream.compiling import record

RSSI, SNR, LQI, FLOOR = range(4)
"""A frame's signal figures. `FLOOR` is the least SNR that its spreading factor decodes, or 0."""
SIGNAL = ("i2", 4)
"""In hundredths, so that a window's running sums are exact."""
ABSENT = -(2**15)
LEVELS = 1024
"""Half-units from -256 to 256, which holds every radio's scale."""

PACKET = record(link="i8", seq="i8", session="i8", time="f8", signal=("f8", 4))
"""A row of input. `seq` is negative where it is not to be counted, and `session` 0 for none."""

UNCOUNTED, DOUBTFUL = -1, -2
SIGHTING = record(
    link="i8",
    sender="i8",
    frame="i8",  # or UNCOUNTED with no counter, or DOUBTFUL where it only shows a sign of life
    seq="i8",
    time="f8",
    pace="f8",
    jitter="f8",
    spare="i8",  # numbers left unused before the newest frame, if that was a restart
    signal=SIGNAL,
    fresh="?",  # the first news of the sender at this time
    elapsed="f8",
    blind_from="f8",  # a blind period that this frame was the first to prove
    blind_for="f8",
)
"""A packet, once its counter has been understood."""

COUNTER = record(
    frame="i8",  # the newest; 0 before the first
    seq="i8",
    time="f8",
    trusted="f8",  # `time`, or what it should have been if it leapt ahead
    session="i8",
    pace="f8",  # seconds per frame sent
    jitter="f8",
    grain="f8",  # seconds per step of its times, which is more where frames share a time
    paces="i8",
    stamped="i8",  # the first frame that bore `time`
    taken=history.FEW_BITS,  # the recent frames that moved it
    spare="i8",
    first="f8",  # the earliest time seen
    start="f8",  # when the counter last wrapped or restarted
    opening="i8",  # its value then, and the lowest frame that can have been sent since
    floor="i8",
    former_frame="i8",  # the newest frame before that, and when its run had started
    former_seq="i8",
    former_time="f8",
    former_start="f8",
    held="i8",  # 1 + the first of the links that heard a jump which is still in doubt
    held_seq="i8",
    held_time="f8",
    likely="i8",  # the step in frames that it will most likely prove to be
    refused_seq="i8",  # the last jump that was contradicted
    refused_time="f8",
    joined="f8",  # the time of a join that no frame has followed yet
    aways="i8",  # the site's count of them at the newest frame
    latest="f8",  # the time of the last sign of life, and of the one before
    earlier="f8",
    opener="i8",  # the link that brought the last sign of life
)
"""How a stream's counter has behaved. It runs a whole batch ahead of `STREAM`."""

STREAM = record(
    links="i8",  # 1 + the first of its links
    size="i8",
    first="i8",
    frame="i8",
    closed="i8",
    seq="i8",
    time="f8",
    opened="f8",  # `now` at the newest frame
    frames="i8",  # how many were heard
    stride="f8",  # the mean number of frames sent per frame heard
    gap="f8",  # the most frames lately lost in a row
    floor="i8",  # of the newest frame
    pace="f8",
    seen="f8",
    lag="f8",  # how much later than its own times it has lately been heard
    patience="f8",
    silent="?",  # as last published
    blind_time="f8",  # the site's total at the newest frame
    blind_until="i8",  # the last frame that we missed
    blind=history.BITS,
)

LINK = record(
    src="i8",
    dst="i8",
    stream="i8",
    next="i8",  # 1 + the stream's next link
    sibling="i8",  # 1 + the sender's next link
    next_held="i8",
    held="?",
    chained="?",
    counted="?",
    decent="?",  # it delivered at least half of its window when it was last heard
    news="?",  # a frame was received since the last step
    held_signal=SIGNAL,
    signal=SIGNAL,  # of the newest frame received
    heard_time="f8",
    marks=history.FEW_BITS,  # of the packets with no counter that bore that time
    first="i8",  # its first frame in this stream, or 0
    time="f8",
    seq="i8",
    received="i8",
    lost="i8",
    frames="i8",  # how many have passed through the window
    slot="i8",
    due="i8",  # frames since the last step
    missed="i8",  # frames lost in a row
    usual="f8",  # the PRR when it was last heard
    figure="i8",  # 1 + its most telling signal figure
    recent="f8",  # that figure of late, and the level at which frames have been lost
    loss_level="f8",
    outage="i8",  # frames lost while the receiver was down, and `frames` at the last of them
    outage_end="i8",
    sums=("i4", 4),
    counts=("i4", 4),
    estimate="f8",
    **forecast.LINK_FIELDS,
    heard=history.BITS,
)

NODE = record(
    known="?",
    online="i1",  # 1 or -1 where its network has said so
    links="i8",  # 1 + the first of its links as a sender
    stream="i8",  # 1 + its stream that will be the last to fall silent
    sent_time="f8",
    seen="f8",  # when it was last known to exist
    heard_time="f8",  # the rest is about it as a receiver
    heard="f8",
    hearings="i8",
    interval="f8",
    longest="f8",
    senders="i8",
    decent="i8",  # how many of its links are
    missed="f8",  # frames that it would have heard, of those that others have since it last did
    returned="f8",  # when its last outage ended
    down="i1",  # as last published; -1 if that is out of date
)

SITE = record(
    aways="i8",
    held="i8",  # links with a jump in doubt
    frames="i8",
    heard="f8",  # `now` at the newest frame
    interval="f8",  # mean and longest time with no frame from anybody
    longest="f8",
    loss="f8",
    wary="i8",  # ticks for which a hole may still be our own doing
    expectant="?",  # the next frame is the first after a reconnect or a pause
    drained="?",  # frames have come since the reconnect
    idle="f8",
    paused="f8",  # elapsed time that passed while we were blind
    blind_time="f8",
    blind_from="f8",  # the latest blind period, until it is reported
    blind_for="f8",
    windows=("f4", 3 * LEVELS),  # by signal figure and level: how many, and how many worked
    working=("f4", 3 * LEVELS),
    enough=("i8", 3),  # the place there of each figure's lowest level that works, or 0
    steps="i8",  # how many are waiting for the estimator
    **forecast.SITE_FIELDS,
)

CONFIG = record(window="i8", step="i8", good="f8", poor="f8", paper="?")

STEP = record(row="i8", x=("f8", 3), target="f8", asked="?")
"""A link's window: its signal, its PRR if that is to be learned, and if there is one to judge."""

REPORT = record(
    link="i8",
    src="i8",
    dst="i8",
    time="f8",
    seq="i8",
    received="i8",
    lost="i8",
    prr_counted="f8",
    prr_estimated="f8",
    prr_forecast="f8",
    forecast_low="f8",
    forecast_high="f8",
    rssi="f8",
    snr="f8",
    lqi="f8",
    quality="f8",
    sf="i1",
    state="i1",
    cause="i1",
)
"""A link's message, with -1 for an integer that is unknown."""
