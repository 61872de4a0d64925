"""One solve of a site: which anchors to trust, and which method places each node."""
