//! The operators that make constants or move numbers about without changing them.

use super::call::Call;
use super::proto;
use super::tensor::{Attempt, Tensor, broadcast, element_count, place, sizes, unsupported_type};
use crate::model::network::Operand;

/// The node's outputs, or `None` if its operator is not of this kind.
pub fn evaluate(call: &Call) -> Attempt<Option<Vec<Tensor>>> {
    let output = match call.node.operator.as_str() {
        "Cast" => cast(call),
        "Concat" => concat(call),
        "Constant" => constant(call),
        "ConstantOfShape" => constant_of_shape(call),
        "Expand" => expand(call),
        "Flatten" => flatten(call),
        "Gather" => gather(call),
        "Identity" => call.input(0).cloned(),
        "Reshape" => reshape(call),
        "Shape" => shape(call),
        "Slice" => slice(call),
        "Split" => return split(call).map(Some),
        "Squeeze" => squeeze(call),
        "Transpose" => transpose(call),
        "Unsqueeze" => unsqueeze(call),
        _ => return Ok(None),
    };
    Ok(Some(vec![output?]))
}

fn places(indices: &[i64], count: usize) -> Attempt<Vec<usize>> {
    indices.iter().map(|&index| place(index, count)).collect()
}

/// One end of a range. Negative ones count from the end, and any may lie outside.
fn bound(index: i64, count: usize, lowest: i64, highest: i64) -> i64 {
    let from_start = if index < 0 {
        index + count as i64
    } else {
        index
    };
    from_start.max(lowest).min(highest)
}

fn cast(call: &Call) -> Attempt<Tensor> {
    let input = call.input(0)?;
    let to = call.int("to", 0);
    match i32::try_from(to) {
        Ok(proto::FLOAT | proto::DOUBLE) => {
            Tensor::new(input.shape.clone(), input.elements.clone(), false)
        }
        Ok(proto::INT32 | proto::INT64) => {
            let values = input.constants()?.into_iter().map(f64::trunc);
            Tensor::constant(input.shape.clone(), values, true)
        }
        _ => Err(unsupported_type(to)),
    }
}

fn concat(call: &Call) -> Attempt<Tensor> {
    let first = call.input(0)?;
    let along = place(call.int("axis", 0), first.shape.len())?;
    let mut shape = first.shape.clone();
    // The part that each place along the axis comes from, and its place there.
    let mut sources = Vec::new();
    for part in call.inputs.iter().flatten() {
        shape[along] = part.shape.get(along).copied().unwrap_or(0);
        if part.shape != shape {
            let (a, b) = (&first.shape, &part.shape);
            return Err(format!("the shapes {a:?} and {b:?} cannot be joined"));
        }
        sources.extend((0..shape[along]).map(|place| (part, place)));
        element_count(&[sources.len()])?;
    }
    shape[along] = sources.len();
    Tensor::generate(shape, first.integer, |index| {
        let (part, place) = sources[index[along]];
        part.at(|axis| if axis == along { place } else { index[axis] })
    })
}

fn constant(call: &Call) -> Attempt<Tensor> {
    let value = call.node.attributes.first().ok_or("it has no value")?;
    match (value.name.as_str(), &value.tensor) {
        ("value", Some(stored)) => Tensor::decode(stored, &stored.raw),
        ("value_float", _) => Tensor::constant(vec![], [value.float.into()], false),
        ("value_int", _) => Tensor::constant(vec![], [value.int as f64], true),
        ("value_floats", _) => {
            let values = value.floats.iter().map(|&x| x.into());
            Tensor::constant(vec![values.len()], values, false)
        }
        ("value_ints", _) => {
            let values = value.ints.iter().map(|&x| x as f64);
            Tensor::constant(vec![values.len()], values, true)
        }
        (other, _) => Err(format!("`{other}` is not supported")),
    }
}

fn constant_of_shape(call: &Call) -> Attempt<Tensor> {
    let shape = sizes(&call.input(0)?.whole_numbers()?)?;
    if call.attribute("value").is_none() {
        return Tensor::generate(shape, false, |_| Operand::Constant(0.0));
    }
    let value = constant(call)?.reshaped(vec![])?;
    Tensor::generate(shape, value.integer, |_| value.elements[0])
}

fn expand(call: &Call) -> Attempt<Tensor> {
    let input = call.input(0)?;
    let shape = broadcast(&input.shape, &sizes(&call.input(1)?.whole_numbers()?)?)?;
    Tensor::generate(shape, input.integer, |index| input.stretched_at(index))
}

fn flatten(call: &Call) -> Attempt<Tensor> {
    let input = call.input(0)?;
    let rank = input.shape.len();
    let axis = bound(call.int("axis", 1), rank, 0, rank as i64);
    let (outer, inner) = input.shape.split_at(axis as usize);
    input.reshaped(vec![outer.iter().product(), inner.iter().product()])
}

fn gather(call: &Call) -> Attempt<Tensor> {
    let (input, indices) = (call.input(0)?, call.input(1)?);
    let along = place(call.int("axis", 0), input.shape.len())?;
    let picked = input.picked(
        along,
        &places(&indices.whole_numbers()?, input.shape[along])?,
    )?;
    picked.reshaped(
        [
            &input.shape[..along],
            &indices.shape,
            &input.shape[along + 1..],
        ]
        .concat(),
    )
}

fn reshape(call: &Call) -> Attempt<Tensor> {
    let input = call.input(0)?;
    let mut wanted = call.required_list("shape", 1)?;
    if call.int("allowzero", 0) == 0 {
        for (size, &old) in wanted.iter_mut().zip(&input.shape) {
            if *size == 0 {
                *size = old as i64;
            }
        }
    }
    if let Some(open) = wanted.iter().position(|&size| size == -1) {
        wanted[open] = 1;
        wanted[open] = (input.elements.len() / element_count(&sizes(&wanted)?)?.max(1)) as i64;
    }
    input.reshaped(sizes(&wanted)?)
}

fn shape(call: &Call) -> Attempt<Tensor> {
    let shape = &call.input(0)?.shape;
    let rank = shape.len() as i64;
    let start = bound(call.int("start", 0), shape.len(), 0, rank);
    let end = bound(call.int("end", rank), shape.len(), start, rank);
    let kept = &shape[start as usize..end as usize];
    Tensor::constant(vec![kept.len()], kept.iter().map(|&size| size as f64), true)
}

fn slice(call: &Call) -> Attempt<Tensor> {
    let mut output = call.input(0)?.clone();
    let starts = call.required_list("starts", 1)?;
    let ends = call.required_list("ends", 2)?;
    let count = starts.len();
    let axes = call.list("axes", 3)?;
    let axes = axes.unwrap_or_else(|| (0..count as i64).collect());
    let steps = call.list("steps", 4)?.unwrap_or_else(|| vec![1; count]);
    let lengths_agree = [ends.len(), axes.len(), steps.len()] == [count; 3];
    if !lengths_agree || count > output.shape.len() || steps.contains(&0) {
        return Err("its starts, ends, axes and steps do not describe a slice".to_owned());
    }
    for (i, along) in places(&axes, output.shape.len())?.into_iter().enumerate() {
        let size = output.shape[along];
        let within = |index, lowest| bound(index, size, lowest, size as i64 + lowest);
        let stride = usize::try_from(steps[i].unsigned_abs()).unwrap_or(usize::MAX);
        let kept: Vec<i64> = if steps[i] > 0 {
            let range = within(starts[i], 0)..within(ends[i], 0);
            range.step_by(stride).collect()
        } else {
            let range = within(ends[i], -1) + 1..=within(starts[i], -1);
            range.rev().step_by(stride).collect()
        };
        output = output.picked(along, &places(&kept, size)?)?;
    }
    Ok(output)
}

fn split(call: &Call) -> Attempt<Vec<Tensor>> {
    let input = call.input(0)?;
    let along = place(call.int("axis", 0), input.shape.len())?;
    let (size, count) = (input.shape[along], call.node.outputs.len().max(1));
    let lengths = match call.list("split", 1)? {
        Some(lengths) => sizes(&lengths)?,
        None => vec![size.div_ceil(count); count],
    };
    let mut rest = 0..size;
    let part = |length| input.picked(along, &rest.by_ref().take(length).collect::<Vec<_>>());
    lengths.into_iter().take(count).map(part).collect()
}

fn squeeze(call: &Call) -> Attempt<Tensor> {
    let input = call.input(0)?;
    let rank = input.shape.len();
    let dropped = match call.list("axes", 1)? {
        Some(axes) => places(&axes, rank)?,
        None => (0..rank).filter(|&axis| input.shape[axis] == 1).collect(),
    };
    let kept = (0..rank).filter(|axis| !dropped.contains(axis));
    input.reshaped(kept.map(|axis| input.shape[axis]).collect())
}

fn transpose(call: &Call) -> Attempt<Tensor> {
    let input = call.input(0)?;
    let rank = input.shape.len();
    match call.attribute("perm") {
        Some(order) => input.transposed(&places(&order.ints, rank)?),
        None => input.transposed(&(0..rank).rev().collect::<Vec<_>>()),
    }
}

fn unsqueeze(call: &Call) -> Attempt<Tensor> {
    let input = call.input(0)?;
    let axes = call.required_list("axes", 1)?;
    let mut shape = vec![None; input.shape.len() + axes.len()];
    for added in places(&axes, shape.len())? {
        shape[added] = Some(1);
    }
    let mut old = input.shape.iter().copied();
    input.reshaped(
        shape
            .iter()
            .filter_map(|size| size.or_else(|| old.next()))
            .collect(),
    )
}
