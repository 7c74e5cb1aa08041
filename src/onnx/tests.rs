//! The second suite compares every operator with ONNX Runtime.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use prost::Message;

use super::proto::{self, Attribute, Entry, Graph, Model, Node, Port, StoredTensor};
use super::{Attempt, network};
use crate::model::network::Network;

fn names(names: &[&str]) -> Vec<String> {
    names.iter().map(|&name| name.to_owned()).collect()
}

fn entries(pairs: &[(&str, &str)]) -> Vec<Entry> {
    let entry = |&(key, value): &(&str, &str)| Entry {
        key: key.to_owned(),
        value: value.to_owned(),
    };
    pairs.iter().map(entry).collect()
}

fn node(operator: &str, inputs: &[&str], output: &str) -> Node {
    Node {
        operator: operator.to_owned(),
        inputs: names(inputs),
        outputs: names(&[output]),
        ..Node::default()
    }
}

/// Each weight is a power of ten, so the digits of an effort show what was fed in where.
fn linear_mlp() -> Graph {
    let port = |name: &str| vec![Port { name: name.into() }];
    Graph {
        nodes: vec![node("MatMul", &["x", "w"], "y")],
        initializers: vec![StoredTensor {
            name: "w".into(),
            shape: vec![4, 1],
            element_type: proto::FLOAT,
            floats: vec![1.0, 10.0, 100.0, 1000.0],
            ..StoredTensor::default()
        }],
        inputs: port("x"),
        outputs: port("y"),
    }
}

const MLP: &[(&str, &str)] = &[
    ("model_type", "mlp"),
    ("input_idx", "[0, 2]"),
    ("effort_scale", "2"),
];

fn load(graph: Graph, metadata: &[(&str, &str)]) -> Attempt<Network> {
    let model = Model {
        graph: Some(graph),
        metadata: entries(metadata),
    };
    let weights = [0f32, 1.0, 10.0, 100.0, 1000.0].map(f32::to_le_bytes);
    network(&model.encode_to_vec(), &mut |_| Ok(weights.concat()))
}

fn efforts(network: &Network) -> [f64; 3] {
    let mut state = network.new_state();
    [(1.0, 4.0), (2.0, 5.0), (3.0, 6.0)].map(|(e, v)| network.effort(&mut state, e, v))
}

#[test]
fn an_mlp_sees_every_error_then_every_velocity_and_starts_from_zeros() {
    let network = load(linear_mlp(), MLP).unwrap();
    assert_eq!(efforts(&network), [802.0, 1004.0, 9226.0]);
}

#[test]
fn metadata_can_be_one_object_that_swaps_and_scales_the_inputs() {
    let json = r#"{"model_type": "mlp", "input_idx": [0, 2], "input_order": "vel_pos",
                   "pos_scale": 2, "torque_scale": "-1"}"#;
    let network = load(linear_mlp(), &[("metadata", json)]).unwrap();
    assert_eq!(efforts(&network), [-204.0, -405.0, -2646.0]);
}

#[test]
fn weights_can_lie_in_a_file_beside_the_checkpoint_and_nowhere_else() {
    let stored_at = |location, offset| {
        let mut graph = linear_mlp();
        graph.initializers[0].floats.clear();
        graph.initializers[0].external = entries(&[("location", location), ("offset", offset)]);
        load(graph, MLP)
    };
    assert_eq!(efforts(&stored_at("w.data", "4").unwrap())[2], 9226.0);
    assert!(
        stored_at("w.data", "400")
            .unwrap_err()
            .contains("does not hold")
    );
    assert!(stored_at("../w.data", "4").unwrap_err().contains("outside"));
}

#[test]
fn what_cannot_be_run_is_named() {
    let mut convolution = linear_mlp();
    convolution.nodes[0].operator = "Conv".into();
    let problems = [
        load(convolution, MLP),
        load(linear_mlp(), &[]),
        load(linear_mlp(), &[("model_type", "gru")]),
        load(linear_mlp(), &[("model_type", "mlp")]),
        load(
            linear_mlp(),
            &[("model_type", "mlp"), ("input_idx", "[-1]")],
        ),
        load(linear_mlp(), &[("model_type", "lstm")]),
        network(b"PK\x03\x04", &mut |_| Ok(Vec::new())),
    ];
    insta::assert_snapshot!(problems.map(Result::unwrap_err).join("\n"), @r"
    the Conv node that makes `y`: this operator is not supported
    the metadata has no `model_type`
    its `model_type` is `gru`, not `mlp` or `lstm`
    the MatMul node that makes `y`: an input of shape [1, 2] does not fit weights of shape [4, 1]
    `input_idx` in the metadata: invalid value: integer `-1`, expected usize
    the metadata has no `num_layers`
    it is a Torch archive, and only ONNX is read
    ");
}

fn any_node() -> impl Strategy<Value = Node> {
    let operators = "Concat ConstantOfShape Expand Flatten Gather Reshape Shape Slice Split \
                     Squeeze Transpose Unsqueeze Add Div Clip MatMul Gemm LSTM";
    let operator = prop::sample::select(operators.split_whitespace().collect::<Vec<_>>());
    let tensor = || prop::sample::select(&["x", "w", "y", "a", "b", ""][..]);
    let attribute_name = prop::sample::select(&["axis", "axes", "perm", "split", "start"][..]);
    let attribute =
        (attribute_name, any_index(), any_indices()).prop_map(|(name, int, ints)| Attribute {
            name: name.into(),
            int,
            ints,
            ..Attribute::default()
        });
    let inputs = prop::collection::vec(tensor(), 1..6);
    (operator, inputs, prop::option::of(attribute)).prop_map(|(operator, inputs, attribute)| Node {
        attributes: attribute.into_iter().collect(),
        ..node(operator, &inputs, "y")
    })
}

fn any_index() -> impl Strategy<Value = i64> {
    prop_oneof![8 => -3..5i64, 1 => Just(i64::MIN), 1 => Just(i64::MAX)]
}

fn any_indices() -> impl Strategy<Value = Vec<i64>> {
    prop::collection::vec(any_index(), 0..4)
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 3000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_senseless_graph_is_run_or_refused_without_a_panic(
        nodes in prop::collection::vec(any_node(), 1..4),
        lists in [any_indices(), any_indices()],
    ) {
        let mut graph = linear_mlp();
        graph.nodes.extend(nodes);
        for (name, int64s) in ["a", "b"].into_iter().zip(lists) {
            graph.initializers.push(StoredTensor {
                name: name.into(),
                shape: vec![int64s.len() as i64],
                element_type: proto::INT64,
                int64s,
                ..StoredTensor::default()
            });
        }
        match load(graph, MLP) {
            Ok(network) => drop(efforts(&network)),
            Err(problem) => prop_assert!(problem.contains("`y`"), "{problem}"),
        }
    }
}
