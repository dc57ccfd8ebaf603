"""The command line that joins the other packages, and the demo."""
