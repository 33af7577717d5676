import socket


def test_a_taken_port_is_named(cli):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"Cannot listen on 127.0.0.1:{port}" in cli.error("serve", "--host", "127.0.0.1", "--port", port)


def test_models_that_cannot_be_served_stop_it_at_the_start(cli):
    assert "absent.onnx does not exist" in cli.error("serve", "--model", "absent.onnx")
    assert "Two models would be called 'model'" in cli.error(
        "serve", "--model", "a/model.onnx", "--model", "b/model.onnx"
    )
