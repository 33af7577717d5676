"""The Gradio demo, and the command that serves it beside the API."""
