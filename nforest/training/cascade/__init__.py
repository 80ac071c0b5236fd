"""The stage loop, and what trains each kind of stage."""
