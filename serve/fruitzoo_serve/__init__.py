"""Serve graders on site: an HTTP API, the Open Inference protocol, and a page for the packing bench."""
