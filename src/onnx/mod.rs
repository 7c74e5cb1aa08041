//! Reads the ONNX checkpoint of a neural `NewtonActuator`.
//!
//! The graph is walked once, for a single actuator, with operands in the place of numbers. What
//! is left is a [`Program`] without shapes.

mod call;
mod layers;
mod layout;
mod metadata;
mod proto;
mod tensor;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::path::{Component, Path};

use prost::Message;

use self::call::Call;
use self::metadata::Metadata;
use self::proto::{Graph, Node, StoredTensor};
use self::tensor::{Attempt, MAX_NUMBERS, Tensor, element_count};
use crate::diagnostic::{Code, Diagnostic, Result};
use crate::model::network::{Feature, Network, Operand, Program};

/// Trained actuator networks take tens of kilobytes.
const MAX_BYTES: usize = 8 << 20;

/// Reads a file of weights, given its path relative to the checkpoint's folder.
pub type ReadBeside<'a> = dyn FnMut(&str) -> Attempt<Vec<u8>> + 'a;

/// The caller adds the file and the prim to an error.
pub fn decode(bytes: &[u8], read_beside: &mut ReadBeside) -> Result<Network> {
    network(bytes, read_beside).map_err(|problem| {
        Diagnostic::error(
            Code::NeuralController,
            format!("cannot run the network: {problem}"),
        )
        .remedy(
            "export a plain MLP or LSTM to ONNX with Newton's metadata, or leave the \
                 actuator out with --actuator-runtime implicit_drive",
        )
        .into()
    })
}

fn network(bytes: &[u8], read_beside: &mut ReadBeside) -> Attempt<Network> {
    if bytes.starts_with(b"PK\x03\x04") {
        return Err("it is a Torch archive, and only ONNX is read".to_owned());
    }
    if bytes.len() > MAX_BYTES {
        return Err(format!("it is larger than {} MiB", MAX_BYTES >> 20));
    }
    let model = proto::Model::decode(bytes)
        .map_err(|cause| format!("it is not an ONNX file, or is cut short ({cause})"))?;
    let graph = model.graph.ok_or("it holds no ONNX graph")?;
    let metadata = Metadata::new(&model.metadata)?;
    let ports = match metadata.required::<String>("model_type")?.as_str() {
        "mlp" => Ports::of_mlp(&graph, &metadata)?,
        "lstm" => Ports::of_lstm(&metadata)?,
        other => {
            return Err(format!(
                "its `model_type` is `{other}`, not `mlp` or `lstm`"
            ));
        }
    };

    let mut walk = Walk::new(&ports.inputs)?;
    let mut files = HashMap::new();
    for stored in &graph.initializers {
        walk.define_weights(stored, &mut files, read_beside)
            .map_err(|problem| format!("the tensor `{}`: {problem}", stored.name))?;
    }
    for node in &graph.nodes {
        walk.visit(node).map_err(|problem| {
            let outputs = node.outputs.join("`, `");
            format!(
                "the {} node that makes `{outputs}`: {problem}",
                node.operator
            )
        })?;
    }

    let mut memory = Vec::new();
    for (name, (_, shape)) in ports.memory.iter().zip(&ports.inputs[1..]) {
        memory.extend(walk.output(name, element_count(shape)?)?);
    }
    Ok(Network {
        output: walk.output(&ports.effort, 1)?[0],
        program: walk.program,
        features: ports.features,
        memory,
        error_scale: metadata.scale(&["pos_scale"])?,
        velocity_scale: metadata.scale(&["vel_scale"])?,
        effort_scale: metadata.scale(&["effort_scale", "torque_scale"])?,
    })
}

/// The part that each of the graph's inputs and outputs plays.
struct Ports {
    features: Vec<Feature>,
    /// Name and shape: the features first, then the memory.
    inputs: Vec<(String, Vec<usize>)>,
    effort: String,
    /// The outputs that become the next step's inputs.
    memory: Vec<String>,
}

impl Ports {
    fn of_mlp(graph: &Graph, metadata: &Metadata) -> Attempt<Self> {
        // Older exporters list the weights among the inputs, after the real one.
        let input = graph.inputs.first().ok_or("its graph has no input")?;
        let output = graph.outputs.first().ok_or("its graph has no output")?;
        let features = metadata.mlp_features()?;
        Ok(Self {
            inputs: vec![(input.name.clone(), vec![1, features.len()])],
            features,
            effort: output.name.clone(),
            memory: Vec::new(),
        })
    }

    fn of_lstm(metadata: &Metadata) -> Attempt<Self> {
        let state = vec![
            metadata.required("num_layers")?,
            1,
            metadata.required("hidden_size")?,
        ];
        let name = |key| metadata.tensor_name(key);
        Ok(Self {
            features: vec![Feature::Error(0), Feature::Velocity(0)],
            inputs: vec![
                (name("input_name")?, vec![1, 1, 2]),
                (name("hidden_in_name")?, state.clone()),
                (name("cell_in_name")?, state),
            ],
            effort: name("output_name")?,
            memory: vec![name("hidden_out_name")?, name("cell_out_name")?],
        })
    }
}

/// A pass over the nodes, which ONNX stores in an order that can be evaluated.
struct Walk {
    program: Program,
    tensors: HashMap<String, Tensor>,
    numbers: usize,
}

impl Walk {
    fn new(inputs: &[(String, Vec<usize>)]) -> Attempt<Self> {
        let mut count = 0;
        let mut tensors = HashMap::new();
        for (name, shape) in inputs {
            let tensor = Tensor::generate(shape.clone(), false, |_| {
                count += 1;
                Operand::Value(count - 1)
            })?;
            tensors.insert(name.clone(), tensor);
        }
        Ok(Self {
            program: Program::new(count),
            tensors,
            numbers: count,
        })
    }

    fn charge(&mut self, numbers: usize) -> Attempt<()> {
        self.numbers += numbers;
        if self.numbers > MAX_NUMBERS {
            return Err(format!(
                "the network works on more than {MAX_NUMBERS} numbers"
            ));
        }
        Ok(())
    }

    fn define(&mut self, name: &str, tensor: Tensor) -> Attempt<()> {
        self.charge(tensor.elements.len())?;
        self.tensors.insert(name.to_owned(), tensor);
        Ok(())
    }

    fn define_weights(
        &mut self,
        stored: &StoredTensor,
        files: &mut HashMap<String, Vec<u8>>,
        read_beside: &mut ReadBeside,
    ) -> Attempt<()> {
        let field = |key| {
            let entry = stored.external.iter().find(|entry| entry.key == key);
            entry.map(|entry| entry.value.as_str())
        };
        let Some(location) = field("location") else {
            return self.define(&stored.name, Tensor::decode(stored, &stored.raw)?);
        };
        let stays_inside = |part| matches!(part, Component::Normal(_) | Component::CurDir);
        if !Path::new(location).components().all(stays_inside) {
            return Err(format!("`{location}` is outside the checkpoint's folder"));
        }
        let file = match files.entry(location.to_owned()) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => new.insert(read_beside(location)?),
        };
        let number = |key, default| field(key).map_or(Some(default), |text| text.parse().ok());
        let raw = number("offset", 0)
            .and_then(|offset| file.get(offset..))
            .and_then(|rest| rest.get(..number("length", rest.len())?))
            .filter(|raw| raw.len() <= MAX_BYTES)
            .ok_or_else(|| format!("`{location}` does not hold it at the stated place"))?;
        self.define(&stored.name, Tensor::decode(stored, raw)?)
    }

    fn visit(&mut self, node: &Node) -> Attempt<()> {
        if !["", "ai.onnx"].contains(&node.domain.as_str()) {
            return Err(format!("operators of `{}` are not supported", node.domain));
        }
        let known = node.inputs.iter().filter_map(|name| self.tensors.get(name));
        self.charge(known.map(|tensor| tensor.elements.len()).sum())?;
        let look_up = |name: &String| match self.tensors.get(name) {
            _ if name.is_empty() => Ok(None),
            None => Err(format!(
                "neither the metadata nor an earlier node supplies `{name}`"
            )),
            found => Ok(found),
        };
        let inputs = node.inputs.iter().map(look_up).collect::<Attempt<_>>()?;
        let call = Call { node, inputs };
        let outputs = match layout::evaluate(&call)? {
            Some(outputs) => outputs,
            None => layers::compile(&call, &mut self.program)?,
        };
        let mut named = node.outputs.iter().zip(outputs);
        named.try_for_each(|(name, tensor)| self.define(name, tensor))
    }

    fn output(&self, name: &str, count: usize) -> Attempt<&[Operand]> {
        match self.tensors.get(name) {
            Some(tensor) if tensor.elements.len() == count => Ok(&tensor.elements),
            Some(Tensor { shape, .. }) => Err(format!(
                "the output `{name}` has the shape {shape:?}, where one actuator takes {count}"
            )),
            None => Err(format!("no node makes the output `{name}`")),
        }
    }
}
