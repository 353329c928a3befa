"""What each table and figure of the papers claims, and a verdict that the results decide."""
