"""Neural actuators against ONNX Runtime, in closed loop with MuJoCo.

Each network is a PD law plus a random part, so that the arm stays stable and a wrong operator
still moves it far beyond the tolerance. The graphs follow what PyTorch's exporters emit.
"""

import json

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import TensorProto, helper, numpy_helper

from reference.authoring import Tree
from reference.compare import compare, exercise
from reference.newton_import import import_robot

SCALES = {"pos_scale": 4.0, "vel_scale": 0.5, "effort_scale": 3.0}
# 120 N m/rad and 6 N m s/rad, in the network's units.
STIFFNESS, DAMPING = 10.0, 4.0


class Graph:
    def __init__(self, opset=20):
        self.opset, self.nodes, self.weights = opset, [], []
        self._random = np.random.default_rng(0)

    def __call__(self, operator, *inputs, outputs=1, **attributes):
        """Adds a node. An input is the name of a tensor, or the values of a new one."""
        names = [f"t{len(self.nodes)}_{index}" for index in range(outputs)]
        inputs = [value if isinstance(value, str) else self._stored(value) for value in inputs]
        self.nodes.append(helper.make_node(operator, inputs, names, **attributes))
        return names[0] if outputs == 1 else names

    def random(self, *shape):
        return self._random.normal(0, 0.5, shape)

    def linear(self, x, inputs, outputs):
        return self("Gemm", x, self.random(outputs, inputs), self.random(outputs), transB=1)

    def _stored(self, values):
        values = np.asarray(values)
        values = values.astype(np.float32 if values.dtype.kind == "f" else np.int64)
        self.weights.append(numpy_helper.from_array(values, f"w{len(self.weights)}"))
        return self.weights[-1].name

    def save(self, path, inputs, outputs, metadata, **options):
        def ports(shapes):
            return [
                helper.make_tensor_value_info(n, TensorProto.FLOAT, s) for n, s in shapes.items()
            ]

        graph = helper.make_graph(self.nodes, "g", ports(inputs), ports(outputs), self.weights)
        opsets = [helper.make_opsetid("", self.opset)]
        model = helper.make_model(graph, opset_imports=opsets, ir_version=9)
        helper.set_model_props(model, metadata)
        onnx.save(model, path, **options)
        return onnxruntime.InferenceSession(path)


def stage_with(checkpoint, folder):
    """Two joints share the network, and must not share its memory."""
    tree = Tree("RRR", seed=1, branching=False)
    for joint in tree.joints[::2]:
        joint.without_drive()
    plant = import_robot(tree.write(folder / "plant.usda"))
    for joint in tree.joints[::2]:
        properties = {
            "rel newton:targets": joint.target,
            "asset newton:modelPath": f"@./{checkpoint}@",
            "float newton:maxEffort": 25,
        }
        tree.add(
            "NewtonActuator", properties, "NewtonNeuralControlAPI", "NewtonMaxEffortClampingAPI"
        )
    return tree.write(folder / "arm.usda"), plant


def closed_loop_error(usdtune, folder, network):
    """`network` maps scaled errors and velocities, one of each per actuator, to outputs."""

    def controller(position, velocity, command):
        effort = np.zeros(3)
        error, speed = (command - position)[::2], velocity[::2]
        output = network(error * SCALES["pos_scale"], speed * SCALES["vel_scale"])
        effort[::2] = np.clip(output.ravel().astype(float) * SCALES["effort_scale"], -25, 25)
        return effort

    stage, plant = stage_with("network.onnx", folder)
    commands = exercise(plant, 0.25)
    return compare(usdtune, stage, plant, commands, folder, controller=controller).error


def mlp_error(usdtune, folder, hidden, opset=20, order="pos_vel", **save_options):
    """`hidden(graph, x)` maps eight values to eight."""
    ages, g = [0, 2, 5], Graph(opset)
    law = np.array([[STIFFNESS, 0, 0], [-DAMPING, 0, 0]])[:: 1 if order == "pos_vel" else -1]
    learned = g.linear(hidden(g, g.linear("x", 6, 8)), 8, 1)
    y = g("Add", g("MatMul", "x", law.reshape(6, 1)), g("Mul", learned, 0.3))
    metadata = SCALES | {"model_type": "mlp", "input_idx": ages, "input_order": order}
    ports = {"x": ["n", 6]}, {y: ["n", 1]}
    session = g.save(
        folder / "network.onnx", *ports, {"metadata": json.dumps(metadata)}, **save_options
    )
    history = [np.zeros((2, 2))] * 6

    def network(error, velocity):
        history.insert(0, np.array([error, velocity] if order == "pos_vel" else [velocity, error]))
        x = np.array([history[age] for age in ages]).transpose(2, 1, 0).reshape(2, 6)
        return session.run(None, {"x": x.astype(np.float32)})[0]

    return closed_loop_error(usdtune, folder, network)


def activations(g, x):
    """Each on its own eighth of the values, then mixed, twice."""
    for names in (
        "Relu Elu Selu Tanh Sigmoid Softsign Softplus LeakyRelu",
        "Gelu Erf Abs Neg Identity Elu LeakyRelu Tanh",
    ):
        parts = g("Split", x, outputs=8, axis=1, num_outputs=8)
        parts = [g(name, part) for name, part in zip(names.split(), parts, strict=True)]
        x = g.linear(g("Concat", *parts, axis=-1), 8, 8)
    return g("LeakyRelu", g("Elu", x, alpha=0.6), alpha=0.3)


def arithmetic(g, x):
    x = g("Div", g("Sub", x, g.random(8)), 1 + np.abs(g.random(1, 8)))
    x = g("Max", g("Min", g("PRelu", x, g.random(8)), g.random(8) + 1), g.random(1) - 1)
    x = g("Gemm", g("Transpose", x), g.random(8, 8), g.random(1, 8), transA=1, alpha=0.7, beta=2.0)
    return g("Mul", g("Clip", x, "", 0.8), g("Sigmoid", x))


def rearranged(g, x):
    batch = g("Gather", g("Shape", x), g("Constant", value_int=0))
    shape = g("Concat", g("Unsqueeze", batch, [0]), g("Div", [5, 9], [2]), axis=0)
    x = g("Transpose", g("Reshape", x, shape), perm=[2, 0, 1])
    backwards = g("Slice", x, [-1], [-(2**63)], [0], [-1])
    every_other = g("Slice", x, [1], [2**63 - 1], [-3], [2])
    x = g("Add", backwards, g("Gather", every_other, [1, 0, -1, 1]))
    x = g("Flatten", g("Transpose", x, perm=[1, 2, 0]))
    stretched = g("Expand", g("Split", x, [1, 7], outputs=2, axis=1)[0], g("Shape", x, start=1))
    x = g("Add", g("Tanh", stretched), g("Cast", x, to=TensorProto.FLOAT))
    return g("Reshape", g("Squeeze", g("Unsqueeze", x, [1, -1]), [1]), [0, -1])


def old_operator_set(g, x):
    x = g("Squeeze", g("Unsqueeze", x, axes=[0]), axes=[0])
    halves = (
        g("Slice", x, starts=[3], ends=[99], axes=[1]),
        g("Split", x, outputs=2, axis=1, split=[3, 5])[0],
    )
    return g("Clip", g("Concat", *halves, axis=1), min=-0.3, max=0.5)


@pytest.mark.parametrize(
    ("hidden", "opset"),
    [(activations, 20), (arithmetic, 20), (rearranged, 20), (old_operator_set, 9)],
)
def test_mlp(usdtune, tmp_path, hidden, opset):
    assert mlp_error(usdtune, tmp_path, hidden, opset) < 1e-5


def test_mlp_with_velocities_first_and_weights_in_a_second_file(usdtune, tmp_path):
    external = {"save_as_external_data": True, "location": "network.data", "size_threshold": 128}
    assert mlp_error(usdtune, tmp_path, activations, order="vel_pos", **external) < 1e-5
    pins = usdtune("pin", tmp_path / "arm.usda").stdout
    assert "network.onnx" in pins
    assert "network.data" in pins


@pytest.mark.parametrize("layers", [1, 2])
def test_lstm(usdtune, tmp_path, layers):
    g, size = Graph(), 6
    x, hidden, cell = "x", [], []
    for layer in range(layers):
        weights = g.random(1, 4 * size, size if layer else 2), g.random(1, 4 * size, size)
        state = (g("Slice", name, [layer], [layer + 1], [0]) for name in ("h", "c"))
        y, h, c = g(
            "LSTM", x, *weights, g.random(1, 8 * size), "", *state, outputs=3, hidden_size=size
        )
        x, hidden, cell = g("Squeeze", y, [1]), [*hidden, h], [*cell, c]
    zeros = g("ConstantOfShape", [1, 1])
    law = g("MatMul", g("Gather", "x", -1), [[STIFFNESS], [-DAMPING]])
    effort = g("Add", g("Add", law, zeros), g.linear(g("Gather", x, 0), size, 1))
    hidden, cell = g("Concat", *hidden, axis=0), g("Concat", *cell, axis=0)
    names = {"input": "x", "hidden_in": "h", "cell_in": "c"}
    names |= {"output": effort, "hidden_out": hidden, "cell_out": cell}
    metadata = SCALES | {"model_type": "lstm", "num_layers": layers, "hidden_size": size}
    metadata |= {f"{role}_name": name for role, name in names.items()}
    state_shape = [layers, "n", size]
    session = g.save(
        tmp_path / "network.onnx",
        {"x": [1, "n", 2], "h": state_shape, "c": state_shape},
        {effort: ["n", 1], hidden: state_shape, cell: state_shape},
        {key: str(value) for key, value in metadata.items()},
    )
    memory = dict.fromkeys("hc", np.zeros((layers, 2, size), np.float32))

    def network(error, velocity):
        x = np.column_stack([error, velocity])[None].astype(np.float32)
        output, memory["h"], memory["c"] = session.run(None, memory | {"x": x})
        return output

    assert closed_loop_error(usdtune, tmp_path, network) < 1e-5
