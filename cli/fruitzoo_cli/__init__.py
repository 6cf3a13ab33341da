"""The `fruitzoo` command."""
