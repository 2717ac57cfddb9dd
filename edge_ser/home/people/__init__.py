"""The household's people: enrolment, calibration, corrections and erasure."""
