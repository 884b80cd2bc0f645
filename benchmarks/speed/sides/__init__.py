"""One module for each toolkit, with a function for each row that it can run."""
