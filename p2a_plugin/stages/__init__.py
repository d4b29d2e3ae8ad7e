"""What each stage of the recipe does, and when its output is out of date."""
