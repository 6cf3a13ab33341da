"""How far a grader, and the photos that it is scored on, can be trusted."""
