"""From the records that kernels keep to the messages that the job publishes."""
