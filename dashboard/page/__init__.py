"""One file for each page, as Streamlit runs them."""
