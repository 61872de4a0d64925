"""The routes that read the workers' stores."""
