"""The planner, the stage classifier and the generator."""
