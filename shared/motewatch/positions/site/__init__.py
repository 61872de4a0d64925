"""What is known of a site beforehand: its coordinates, anchors and rooms."""
