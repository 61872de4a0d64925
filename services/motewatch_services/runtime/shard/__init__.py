"""A shard: the sites of one queue, with their processors, journal, timers and outgoing results."""
