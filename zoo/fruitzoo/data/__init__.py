"""From folders and tables to samples."""
