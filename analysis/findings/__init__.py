"""What is worth a person's time in one lane: a change, a failure or a silence."""
