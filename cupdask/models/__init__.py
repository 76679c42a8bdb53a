"""Models of a cohort: one a file, with the planner that trains them and the rule that makes calls."""
