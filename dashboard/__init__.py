"""Streamlit pages and Plotly figures. A page holds no statistics and no SQL."""
