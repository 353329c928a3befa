"""Building the book: papermill executes the chapters, and Jupyter Book renders them."""
