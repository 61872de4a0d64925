"""`worker links`: how good each link is, and will be."""

from motewatch.links.messages import Blind, Curve, Link, Node
from motewatch.messages.rollups import LinkRollup, NodeRollup
from motewatch_services.runtime.job import Job

JOB = Job(
    "links",
    "motewatch.links.processor:LinkProcessor",
    inputs=("packets", "devices", "away"),
    outputs=(Link, Node, Curve, Blind, LinkRollup, NodeRollup),
    borrowed=("readings",),
    also_takes=("alerts",),
)
