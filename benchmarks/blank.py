"""The browser's baseline: a blank Dash page with one graph and an empty callback."""

import logging

from dash import Dash, Input, Output, dcc, html
from waitress import create_server

if __name__ == "__main__":
    logging.disable()
    app = Dash()
    app.layout = [dcc.Graph(figure={"data": [{"y": [1, 2]}]}), html.Button(id="ask"), html.Div(id="answer")]
    app.callback(Output("answer", "children"), Input("ask", "n_clicks"))(lambda clicks: str(clicks))
    server = create_server(app.server, host="127.0.0.1", port=0)
    print(f"http://127.0.0.1:{server.effective_port}", flush=True)
    server.run()
