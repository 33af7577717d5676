"""Finding one's way in an ONNX graph, and changing it."""

import numpy as np
import onnx
from onnx import numpy_helper


class GraphEditor:
    """Changes `model` in place."""

    def __init__(self, model: onnx.ModelProto) -> None:
        self.graph = model.graph
        self._constants = {tensor.name: tensor for tensor in self.graph.initializer}

    def readers(self, tensor: str) -> list[onnx.NodeProto]:
        """The nodes that take this tensor's values, and not just its shape."""
        return [node for node in self.graph.node if tensor in node.input and node.op_type != "Shape"]

    def chain(self, tensor: str, *kinds: str) -> list[onnx.NodeProto] | None:
        """Nodes of these kinds, each the only reader of what comes before it. None if the graph goes on otherwise."""
        nodes = []
        for kind in kinds:
            readers = self.readers(tensor)
            if [node.op_type for node in readers] != [kind]:
                return None
            nodes.append(readers[0])
            tensor = readers[0].output[0]
        return nodes

    def is_constant(self, name: str) -> bool:
        """Whether the graph stores that tensor's values."""
        return name in self._constants

    def owns_constant(self, node: onnx.NodeProto, position: int) -> bool:
        """Whether that input is a constant which no other node reads."""
        name = node.input[position] if position < len(node.input) else ""
        return self.is_constant(name) and len(self.readers(name)) == 1

    def value(self, name: str) -> np.ndarray:
        """Of a constant."""
        return numpy_helper.to_array(self._constants[name])

    def set_value(self, name: str, value: np.ndarray) -> None:
        """Of a constant."""
        self._constants[name].CopyFrom(numpy_helper.from_array(value, name))

    def insert(self, after: onnx.NodeProto, node: onnx.NodeProto) -> None:
        """A node must come after those that it reads from."""
        self.graph.node.insert(list(self.graph.node).index(after) + 1, node)

    def remove(self, *nodes: onnx.NodeProto) -> None:
        """With the constants that nothing else reads."""
        for node in nodes:
            self.graph.node.remove(node)
            for name in self._constants.keys() & node.input:
                if not self.readers(name):
                    self.graph.initializer.remove(self._constants.pop(name))
