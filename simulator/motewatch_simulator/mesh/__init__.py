"""The networks that a scenario file describes node by node, such as a mesh in an office."""
