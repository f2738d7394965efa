"""A job: one model of all the objects at a station."""
