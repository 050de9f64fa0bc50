"""Turn 100 to 10,000 images into a good generator in minutes, and learn how good it is."""
