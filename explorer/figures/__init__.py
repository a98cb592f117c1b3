"""Pure functions from tables to Plotly figures. A figure is a plain dict, which is quickest to send."""
