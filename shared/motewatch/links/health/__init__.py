"""Health: the state of each link and node, and the cause of any trouble."""
