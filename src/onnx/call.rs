//! One node of the graph, with its inputs looked up.

use super::proto::{Attribute, Node};
use super::tensor::{Attempt, Tensor};

pub struct Call<'a> {
    pub node: &'a Node,
    /// `None` where an optional input is left out.
    pub inputs: Vec<Option<&'a Tensor>>,
}

impl<'a> Call<'a> {
    pub fn optional(&self, index: usize) -> Option<&'a Tensor> {
        self.inputs.get(index).copied().flatten()
    }

    pub fn input(&self, index: usize) -> Attempt<&'a Tensor> {
        self.optional(index)
            .ok_or_else(|| format!("input {} is missing", index + 1))
    }

    pub fn attribute(&self, name: &str) -> Option<&'a Attribute> {
        self.node.attributes.iter().find(|a| a.name == name)
    }

    pub fn int(&self, name: &str, default: i64) -> i64 {
        self.attribute(name).map_or(default, |a| a.int)
    }

    pub fn float(&self, name: &str, default: f32) -> f64 {
        self.attribute(name).map_or(default, |a| a.float).into()
    }

    /// A list that older operator sets hold in an attribute, and newer ones in an input.
    pub fn list(&self, name: &str, index: usize) -> Attempt<Option<Vec<i64>>> {
        match self.attribute(name) {
            Some(attribute) => Ok(Some(attribute.ints.clone())),
            None => self.optional(index).map(Tensor::whole_numbers).transpose(),
        }
    }

    pub fn required_list(&self, name: &str, index: usize) -> Attempt<Vec<i64>> {
        self.list(name, index)?
            .ok_or_else(|| format!("`{name}` is missing"))
    }
}
