"""`worker alerts`: incidents and alerts, from the other workers' transitions."""

from motewatch.alerts.messages import Alert, Incident, MaintenanceWindow, Muted, OpenAlert
from motewatch_services.runtime.job import Job
from motewatch_services.workers.outlets import Outlets

JOB = Job(
    "alerts",
    "motewatch.alerts.processor:AlertProcessor",
    inputs=("transitions", "acknowledgements", "maintenance"),
    outputs=(Incident, Alert, OpenAlert, Muted, MaintenanceWindow),
    borrowed=("devices", "progress", "status"),
    parser="motewatch.alerts.parsing:parse",
    follower=Outlets,
)
