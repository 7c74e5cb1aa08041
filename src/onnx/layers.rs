//! The operators that compute.

use std::f64::consts::FRAC_1_SQRT_2;

use super::call::Call;
use super::tensor::{Attempt, Tensor, broadcast, element_count};
use crate::model::network::Activation::{Abs, Elu, Erf, Sigmoid, Softplus, Softsign, Tanh};
use crate::model::network::Arithmetic::{Add, Divide, Leak, Max, Min, Multiply, Subtract};
use crate::model::network::Operand::Constant;
use crate::model::network::{Activation, Arithmetic, Operand, Program};

/// Adds the node's steps to `program`, and returns its outputs.
pub fn compile(call: &Call, program: &mut Program) -> Attempt<Vec<Tensor>> {
    let output = match call.node.operator.as_str() {
        "Add" => arithmetic(Add, call, program),
        "Sub" => arithmetic(Subtract, call, program),
        "Mul" => arithmetic(Multiply, call, program),
        "Div" => arithmetic(Divide, call, program),
        "Min" => arithmetic(Min, call, program),
        "Max" => arithmetic(Max, call, program),
        "PRelu" => arithmetic(Leak, call, program),
        "Abs" => activation(Abs, call, program),
        "Elu" => activation(Elu(call.float("alpha", 1.0)), call, program),
        "Erf" => activation(Erf, call, program),
        "Sigmoid" => activation(Sigmoid, call, program),
        "Softplus" => activation(Softplus, call, program),
        "Softsign" => activation(Softsign, call, program),
        "Tanh" => activation(Tanh, call, program),
        "Neg" => each(call, |x| program.combine(Multiply, x, Constant(-1.0))),
        "Relu" => each(call, |x| program.combine(Max, x, Constant(0.0))),
        "LeakyRelu" => {
            let slope = Constant(call.float("alpha", 0.01));
            each(call, |x| program.combine(Leak, x, slope))
        }
        "Selu" => selu(call, program),
        "Gelu" => gelu(call, program),
        "Clip" => clip(call, program),
        "MatMul" => product(call.input(0)?, call.input(1)?, program),
        "Gemm" => gemm(call, program),
        "LSTM" => return lstm(call, program),
        _ => Err("this operator is not supported".to_owned()),
    };
    Ok(vec![output?])
}

fn each(call: &Call, function: impl FnMut(Operand) -> Operand) -> Attempt<Tensor> {
    let input = call.input(0)?;
    let elements = input.elements.iter().copied().map(function).collect();
    Tensor::new(input.shape.clone(), elements, input.integer)
}

fn activation(function: Activation, call: &Call, program: &mut Program) -> Attempt<Tensor> {
    each(call, |x| program.activate(function, x))
}

fn pairwise(how: Arithmetic, a: &Tensor, b: &Tensor, program: &mut Program) -> Attempt<Tensor> {
    Tensor::generate(
        broadcast(&a.shape, &b.shape)?,
        a.integer,
        |index| match program.combine(how, a.stretched_at(index), b.stretched_at(index)) {
            Constant(value) if a.integer => Constant(value.trunc()),
            other => other,
        },
    )
}

fn arithmetic(how: Arithmetic, call: &Call, program: &mut Program) -> Attempt<Tensor> {
    if call.inputs.len() > 2 {
        return Err("more than two inputs are not supported".to_owned());
    }
    pairwise(how, call.input(0)?, call.input(1)?, program)
}

fn selu(call: &Call, program: &mut Program) -> Attempt<Tensor> {
    let elu = Elu(call.float("alpha", 1.673_263_2));
    let gamma = Constant(call.float("gamma", 1.050_701));
    each(call, |x| {
        let unscaled = program.activate(elu, x);
        program.combine(Multiply, unscaled, gamma)
    })
}

fn gelu(call: &Call, program: &mut Program) -> Attempt<Tensor> {
    if call
        .attribute("approximate")
        .is_some_and(|a| a.text != b"none")
    {
        return Err("its tanh approximation is not supported".to_owned());
    }
    each(call, |x| {
        let scaled = program.combine(Multiply, x, Constant(FRAC_1_SQRT_2));
        let erf = program.activate(Erf, scaled);
        let doubled_share = program.combine(Add, erf, Constant(1.0));
        let doubled = program.combine(Multiply, x, doubled_share);
        program.combine(Multiply, doubled, Constant(0.5))
    })
}

fn clip(call: &Call, program: &mut Program) -> Attempt<Tensor> {
    let end = |name, index, default| match call.optional(index) {
        Some(tensor) => tensor.reshaped(vec![]).map(|scalar| scalar.elements[0]),
        None => Ok(Constant(call.float(name, default))),
    };
    let (low, high) = (end("min", 1, f32::MIN)?, end("max", 2, f32::MAX)?);
    each(call, |x| {
        let raised = program.combine(Max, x, low);
        program.combine(Min, raised, high)
    })
}

/// `inputs · weights`, for a matrix of constant weights.
fn product(inputs: &Tensor, weights: &Tensor, program: &mut Program) -> Attempt<Tensor> {
    let (a, b) = (&inputs.shape, &weights.shape);
    let (batch, width, columns) = match (a.split_last(), b.as_slice()) {
        (Some((&width, batch)), &[rows, columns]) if width == rows && width > 0 => {
            (batch, width, columns)
        }
        _ => {
            return Err(format!(
                "an input of shape {a:?} does not fit weights of shape {b:?}"
            ));
        }
    };
    // Each row of the input gets its own copy of the weights.
    element_count(&[inputs.elements.len(), columns])?;
    let weights = weights.transposed(&[1, 0])?.constants()?;
    let rows = inputs.elements.chunks(width);
    let elements = rows.flat_map(|row| program.dense(row, &weights)).collect();
    Tensor::new([batch, &[columns]].concat(), elements, false)
}

fn gemm(call: &Call, program: &mut Program) -> Attempt<Tensor> {
    let side = |index, flag| {
        let order = if call.int(flag, 0) == 0 {
            [0, 1]
        } else {
            [1, 0]
        };
        call.input(index)?.transposed(&order)
    };
    let scaled = |tensor: &Tensor, name, program: &mut Program| match call.float(name, 1.0) {
        1.0 => Ok(tensor.clone()),
        factor => pairwise(
            Multiply,
            tensor,
            &Tensor::constant(vec![], [factor], false)?,
            program,
        ),
    };
    let weights = scaled(&side(1, "transB")?, "alpha", program)?;
    let output = product(&side(0, "transA")?, &weights, program)?;
    match call.optional(2) {
        Some(bias) => pairwise(Add, &output, &scaled(bias, "beta", program)?, program),
        None => Ok(output),
    }
}

fn check_plain_lstm(call: &Call) -> Attempt<()> {
    for attribute in &call.node.attributes {
        let plain = match attribute.name.as_str() {
            "hidden_size" | "layout" => true,
            "direction" => attribute.text == b"forward",
            "input_forget" => attribute.int == 0,
            "activations" => attribute.texts == [&b"Sigmoid"[..], b"Tanh", b"Tanh"],
            _ => false,
        };
        if !plain {
            return Err(format!(
                "only the default `{}` is supported",
                attribute.name
            ));
        }
    }
    match call.optional(7) {
        Some(_) => Err("peepholes are not supported".to_owned()),
        None => Ok(()),
    }
}

/// One sample of one actuator, for which both of ONNX's layouts have the same shapes.
fn lstm(call: &Call, program: &mut Program) -> Attempt<Vec<Tensor>> {
    check_plain_lstm(call)?;
    let input = call.input(0)?;
    let (&[1, 1, width], &[1, _, size]) = (&input.shape[..], &call.input(2)?.shape[..]) else {
        return Err("it must take one sample at a time, in one direction".to_owned());
    };
    let or_zeros = |index, count| match call.optional(index) {
        Some(tensor) => tensor.reshaped(vec![count]),
        None => Tensor::generate(vec![count], false, |_| Constant(0.0)),
    };
    let bias = or_zeros(3, 8 * size)?.elements;
    let (hidden, cell) = (or_zeros(5, size)?, or_zeros(6, size)?);
    let mut weighted = |values: &Tensor, index, width| {
        let weights = call.input(index)?.reshaped(vec![4 * size, width])?;
        product(values, &weights.transposed(&[1, 0])?, program).map(|sums| sums.elements)
    };
    let (from_input, from_hidden) = (weighted(input, 1, width)?, weighted(&hidden, 2, size)?);

    let (mut next_hidden, mut next_cell) = (Vec::new(), Vec::new());
    for (unit, &old) in cell.elements.iter().enumerate() {
        // ONNX's order of the gates.
        let [write, read, keep, candidate] = [(0, Sigmoid), (1, Sigmoid), (2, Sigmoid), (3, Tanh)]
            .map(|(gate, function)| {
                let row = gate * size + unit;
                let both_biases = program.combine(Add, bias[row], bias[4 * size + row]);
                let sum = program.combine(Add, from_input[row], from_hidden[row]);
                let sum = program.combine(Add, sum, both_biases);
                program.activate(function, sum)
            });
        let kept = program.combine(Multiply, keep, old);
        let written = program.combine(Multiply, write, candidate);
        let new = program.combine(Add, kept, written);
        let squashed = program.activate(Tanh, new);
        next_hidden.push(program.combine(Multiply, read, squashed));
        next_cell.push(new);
    }
    Ok(vec![
        Tensor::new(vec![1, 1, 1, size], next_hidden.clone(), false)?,
        Tensor::new(vec![1, 1, size], next_hidden, false)?,
        Tensor::new(vec![1, 1, size], next_cell, false)?,
    ])
}
