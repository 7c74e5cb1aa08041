//! Finds the arrays among a pickle's objects: tensors, NumPy arrays, lists and plain numbers.

use super::array::{Array, Element, Values, View};
use super::dtype;
use super::pickle::{Id, Object, Pickle};
use super::storage::Storages;
use crate::diagnostic::{Code, Diagnostic, Result};
use crate::telemetry::read::budget::{Budget, reserve};

const MAX_DEPTH: usize = 16;
/// NumPy's own limit.
const MAX_AXES: usize = 64;

/// `name` is that of the whole pickle, and may be empty.
pub fn arrays(
    pickle: &Pickle,
    name: &str,
    storages: Option<Storages>,
    budget: &Budget,
) -> Result<Vec<Array>> {
    let mut walk = Walk {
        objects: &pickle.objects,
        storages,
        budget,
        found: Vec::new(),
    };
    walk.collect(pickle.root, name, 0)?;
    Ok(walk.found)
}

struct Walk<'a> {
    objects: &'a [Object],
    storages: Option<Storages>,
    budget: &'a Budget,
    found: Vec<Array>,
}

impl<'a> Walk<'a> {
    /// Shared objects are paid for at each visit, since a few can stand for billions.
    fn visit(&self, id: Id, depth: usize) -> Result<&'a Object> {
        if depth > MAX_DEPTH {
            let message = format!("dictionaries and lists are nested more than {MAX_DEPTH} deep");
            return Diagnostic::error(Code::TooLarge, message)
                .remedy("save one dictionary of arrays")
                .fail();
        }
        self.budget.spend(size_of::<Id>() as u64)?;
        Ok(&self.objects[id])
    }

    fn collect(&mut self, id: Id, name: &str, depth: usize) -> Result<()> {
        self.budget
            .spend((size_of::<Array>() + name.len()) as u64)?;
        // NumPy saves a dictionary as an array without axes.
        if let Some(([], [item])) = self.object_array(id) {
            self.visit(id, depth)?;
            return self.collect(*item, name, depth + 1);
        }
        let Object::Dict(items) = self.visit(id, depth)? else {
            let array = self
                .array(id, depth)?
                .unwrap_or(Array::new(Vec::new(), Values::Unread));
            reserve(&mut self.found, 1)?;
            self.found.push(Array {
                name: name.to_owned(),
                ..array
            });
            return Ok(());
        };
        for item in items.chunks_exact(2) {
            let key = match &self.objects[item[0]] {
                Object::Text(key) => key.clone(),
                Object::Integer(key) => key.to_string(),
                _ => "?".to_owned(),
            };
            let path = if name.is_empty() {
                key
            } else {
                format!("{name}.{key}")
            };
            self.collect(item[1], &path, depth + 1)?;
        }
        Ok(())
    }

    fn array(&mut self, id: Id, depth: usize) -> Result<Option<Array>> {
        let values = match self.visit(id, depth)? {
            Object::Integer(value) => Values::Integers(vec![*value]),
            Object::Float(value) => Values::Floats(vec![*value]),
            Object::Text(text) => {
                self.budget
                    .spend((size_of::<String>() + text.len()) as u64)?;
                Values::Texts(vec![text.clone()])
            }
            Object::List(items) => return self.stack(items, depth),
            Object::Call { .. } => return self.rebuild(id, depth),
            _ => return Ok(None),
        };
        Ok(Some(Array::new(Vec::new(), values)))
    }

    /// Joins arrays of one shape along a new first axis, as a logger that appends each step leaves them.
    fn stack(&mut self, items: &[Id], depth: usize) -> Result<Option<Array>> {
        let mut whole: Option<Array> = None;
        for &item in items {
            let Some(part) = self.array(item, depth + 1)? else {
                return Ok(None);
            };
            let Some(whole) = &mut whole else {
                whole = Some(part);
                continue;
            };
            if whole.shape != part.shape {
                return Ok(None);
            }
            // Python writes a 0 among floats as an integer.
            if let (Values::Integers(all), Values::Floats(_)) = (&whole.values, &part.values) {
                whole.values = Values::Floats(all.iter().map(|&value| value as f64).collect());
            }
            match (&mut whole.values, part.values) {
                (Values::Floats(all), Values::Floats(more)) => all.extend(more),
                (Values::Floats(all), Values::Integers(more)) => {
                    all.extend(more.iter().map(|&value| value as f64))
                }
                (Values::Integers(all), Values::Integers(more)) => all.extend(more),
                (Values::Texts(all), Values::Texts(more)) => all.extend(more),
                (Values::Unread, Values::Unread) => {}
                _ => return Ok(None),
            }
        }
        Ok(whole.map(|mut whole| {
            whole.shape.insert(0, items.len());
            whole
        }))
    }

    /// The array that a call would have made, if it is one of the few by which arrays are saved.
    fn rebuild(&mut self, id: Id, depth: usize) -> Result<Option<Array>> {
        if let Some((_, items)) = self.object_array(id) {
            let shape = self.call(id).and_then(|(.., state)| self.sizes(state[1]));
            let stacked = self.stack(items, depth)?;
            return Ok(stacked.zip(shape).and_then(|(mut array, shape)| {
                let count = shape
                    .iter()
                    .try_fold(1, |count: usize, &size| count.checked_mul(size));
                array.shape.splice(..1, shape);
                (count == Some(items.len())).then_some(array)
            }));
        }
        let (shape, dtype, is_column_major, bytes) = match self.call(id) {
            Some(("_rebuild_tensor_v2", &[storage, offset, shape, strides, ..], _)) => {
                let view = || {
                    let (shape, strides) = (self.sizes(shape)?, self.sizes(strides)?);
                    let offset = self.size(offset).filter(|_| shape.len() == strides.len())?;
                    Some(View {
                        shape,
                        strides,
                        offset,
                    })
                };
                return view().map_or(Ok(None), |view| self.tensor(storage, view));
            }
            Some(("_rebuild_parameter", &[tensor, ..], _)) => return self.array(tensor, depth + 1),
            Some(("_reconstruct", _, &[_, shape, dtype, order, bytes])) => {
                (self.sizes(shape), dtype, self.size(order) == Some(1), bytes)
            }
            Some(("_frombuffer", &[bytes, dtype, shape, order], _)) => (
                self.sizes(shape),
                dtype,
                self.text(order) == Some("F"),
                bytes,
            ),
            Some(("scalar", &[dtype, bytes], _)) => (Some(Vec::new()), dtype, false, bytes),
            _ => return Ok(None),
        };
        let (Some(shape), Some(element)) = (shape, self.element(dtype)) else {
            return Ok(None);
        };
        let view = View::dense(shape, is_column_major);
        let array = match (&self.objects[bytes], self.call(bytes)) {
            _ if !view.is_tabular() => view.unread(),
            (Object::Bytes(bytes), _) => view.decode(bytes, element, self.budget)?,
            // Protocol 2 has no bytes, and writes them as text in Latin-1.
            (_, Some(("encode", &[text, _], _))) => {
                let text = self.text(text).unwrap_or_default();
                self.budget.spend(text.len() as u64)?;
                let bytes: Vec<u8> = text.chars().map(|letter| letter as u8).collect();
                view.decode(&bytes, element, self.budget)?
            }
            _ => view.unread(),
        };
        Ok(Some(array))
    }

    fn tensor(&mut self, storage: Id, view: View) -> Result<Option<Array>> {
        let Object::Persistent(reference) = self.objects[storage] else {
            return Ok(None);
        };
        let &[_, class, key, ..] = self.list(reference) else {
            return Ok(None);
        };
        let (Object::Name(class), Some(key), Some(storages)) =
            (&self.objects[class], self.text(key), &mut self.storages)
        else {
            return Ok(None);
        };
        self.budget.spend(key.len() as u64)?;
        Ok(Some(
            match storages.element(class).filter(|_| view.is_tabular()) {
                Some(element) => view.decode(storages.bytes(key)?, element, self.budget)?,
                None => view.unread(),
            },
        ))
    }

    /// The sizes and the items of a NumPy array of Python objects.
    fn object_array(&self, id: Id) -> Option<(&'a [Id], &'a [Id])> {
        let ("_reconstruct", _, &[_, shape, _, _, items]) = self.call(id)? else {
            return None;
        };
        matches!(self.objects[items], Object::List(_)).then(|| (self.list(shape), self.list(items)))
    }

    fn element(&self, dtype: Id) -> Option<Element> {
        let ("dtype", &[name, ..], &[_, order, ..]) = self.call(dtype)? else {
            return None;
        };
        dtype::element(&format!("{:.1}{:.16}", self.text(order)?, self.text(name)?))
    }

    /// The callee's name without its module, the arguments and the state.
    fn call(&self, id: Id) -> Option<(&'a str, &'a [Id], &'a [Id])> {
        let Object::Call {
            callee,
            arguments,
            state,
        } = self.objects[id]
        else {
            return None;
        };
        let Object::Name(name) = &self.objects[callee] else {
            return None;
        };
        let (module, name) = name.rsplit_once('.')?;
        let state = state.map_or(&[][..], |state| self.list(state));
        ["torch", "numpy", "_codecs"]
            .contains(&module.split('.').next()?)
            .then(|| (name, self.list(arguments), state))
    }

    fn list(&self, id: Id) -> &'a [Id] {
        match &self.objects[id] {
            Object::List(items) => items,
            _ => &[],
        }
    }

    fn text(&self, id: Id) -> Option<&'a str> {
        match &self.objects[id] {
            Object::Text(text) => Some(text),
            _ => None,
        }
    }

    fn size(&self, id: Id) -> Option<usize> {
        match self.objects[id] {
            Object::Integer(value) => value.try_into().ok(),
            _ => None,
        }
    }

    fn sizes(&self, id: Id) -> Option<Vec<usize>> {
        let items = Some(self.list(id)).filter(|items| items.len() <= MAX_AXES)?;
        items.iter().map(|&item| self.size(item)).collect()
    }
}
