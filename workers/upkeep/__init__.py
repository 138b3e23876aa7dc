"""What a worker does apart from runs: retention, enrolment and checking its own health."""
