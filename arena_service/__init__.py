"""The service that registers agents and validates their placements and moves."""
