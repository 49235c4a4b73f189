"""Tools for text that the researcher and the debugger share, one for each job."""
