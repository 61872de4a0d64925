"""Looking ahead: each link's next PRR, and the routes that follow from it."""
