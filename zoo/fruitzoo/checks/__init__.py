"""Rules that send a photo back to be taken again."""
